"""Hugging Face's folders of a model."""

import shutil
from collections.abc import Callable
from pathlib import Path

import abele
from abele import nn
from common import hub
from llm.architecture import read_architecture
from llm.model import LanguageModel
from llm.options import ModelOptions

PROGRAM = "program.abele"
# All that describes a model but its weights. Code is copied for Transformers, and never run here.
_DESCRIPTIONS = [
    *("config.json", "generation_config.json", "tokenizer*", "special_tokens_map.json"),
    *("added_tokens.json", "vocab.json", "merges.txt", "*.tiktoken", "chat_template.jinja"),
]
_SIDE_FILES = [*_DESCRIPTIONS, "*.py"]
_WEIGHT_FILES = ["model*.safetensors", "model.safetensors.index.json"]


def find_folder(name: str) -> Path:
    return hub.find_folder(name, _SIDE_FILES + _WEIGHT_FILES)


def load_model(folder: Path, options: ModelOptions) -> LanguageModel:
    """With its weights as they are stored, and mapped."""
    model = LanguageModel(read_architecture(folder, options))
    if not any(any(folder.glob(pattern)) for pattern in _WEIGHT_FILES):
        raise ValueError(
            f"{folder} has no model.safetensors; weights in other formats are not read"
        )
    missing, unknown = model.load(folder, strict=False, keep_dtypes=True, mmap=True)
    unknown = [name for name in unknown if not name.endswith("rotary_emb.inv_freq")]
    for names, problem in ((missing, "lack"), (unknown, "have the unexpected")):
        if names:
            more = f" and {len(names) - 1} more" if len(names) > 1 else ""
            raise ValueError(f"the weights in {folder} {problem} {names[0]}{more}")
    return model


def store_in(model: LanguageModel, dtype: str, device: str) -> None:
    """Convert the frozen weights. `dtype` is the option's."""
    model.freeze()
    if dtype == "float8":
        nn.quantise(model, device=device)
    elif dtype != "stored":
        model.cast(getattr(abele, dtype))


def require_no_model(folder: Path, *, except_for: Callable[[Path], bool]) -> None:
    """Files of another model would be lost, or be read in place of the new ones."""
    for path in _files_in(folder, [*_DESCRIPTIONS, *_WEIGHT_FILES, PROGRAM]):
        if not except_for(path):
            raise ValueError(f"{folder} has a {path.name} already; write to another folder")


def copy_side_files(source: Path, folder: Path) -> None:
    """They take the place of those that an earlier model has left."""
    for path in _files_in(folder, _DESCRIPTIONS):
        path.unlink()
    for path in _files_in(source, _SIDE_FILES):
        # It may be a link into the hub's cache.
        (folder / path.name).unlink(missing_ok=True)
        shutil.copyfile(path, folder / path.name)


def _files_in(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted({path for each in patterns for path in folder.glob(each) if path.is_file()})
