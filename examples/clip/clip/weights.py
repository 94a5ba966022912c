"""Starting from weights that were trained elsewhere."""

from collections.abc import Mapping
from pathlib import Path

import abele
from abele import nn
from clip.checkpoints import WEIGHTS, is_optimizers
from clip.model import Clip
from clip.t5 import T5Tower
from common import hub


def load_pretrained(model: Clip, source: str) -> None:
    path = Path(source)
    if not path.is_file():
        if path.suffix in (".pt", ".safetensors"):
            raise ValueError(f"there is no file {path}")
        path = hub.find_folder(source.removeprefix("hf-hub:"), [WEIGHTS]) / WEIGHTS
    tensors = abele.load_tensors(path)
    # PyTorch's wrapper for several processes puts "module." before each name.
    own = {name.removeprefix("module."): array for name, array in tensors.items()}
    _load(model, {name: array for name, array in own.items() if not is_optimizers(name)}, path)


def load_pretrained_text(model: Clip, source: str) -> None:
    """`source` has a T5 or an mT5 as Transformers saves it, of which this takes the encoder."""
    if not (model.sizes.custom_text and isinstance(model.text, T5Tower)):
        raise ValueError("--pretrained-text needs a model with a T5")
    folder = hub.find_folder(source, ["model.safetensors", "model*.safetensors*"])
    encoder = {
        name.replace("shared.", "encoder.embed_tokens.").removeprefix("encoder."): array
        for name, array in abele.load_tensors(folder).items()
        if name.startswith(("encoder.", "shared."))
    }
    _load(model.text.transformer, encoder, folder)


def _load(module: nn.Module, tensors: Mapping[str, abele.HostData], source: Path) -> None:
    try:
        module.load(tensors)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{source} does not fit the model: {error}") from None
