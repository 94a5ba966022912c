"""Adapters in PEFT's files."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import abele
from abele import nn
from common.config import Config
from common.files import read_json, write_json
from llm.model import LanguageModel

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_PREFIX = "base_model.model."
_IDLE_KEYS = """
    base_model_name_or_path revision inference_mode auto_mapping peft_version task_type
    megatron_core qalora_group_size ensure_weight_tying lora_dropout layers_pattern
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class AdapterSettings:
    #: The ends of the layers' paths, or a regular expression for the whole.
    targets: Sequence[str] | str
    r: int
    alpha: float
    rslora: bool = False
    dropout: float = 0


def add_adapters(model: LanguageModel, settings: AdapterSettings, quick: bool = False) -> None:
    ends = tuple(f".{name}.weight" for name in model.names.projections())
    layers = [name.removesuffix(".weight") for name in model.parameters() if name.endswith(ends)]
    targets = settings.targets
    if isinstance(targets, str):
        patterns = {targets: targets}
    else:
        patterns = {target: rf"(.*\.)?{re.escape(target)}" for target in targets}
    chosen = []
    for target, pattern in patterns.items():
        try:
            found = [layer for layer in layers if re.fullmatch(pattern, layer)]
        except re.error as error:
            raise ValueError(f"the target {target!r} is no regular expression: {error}") from None
        if not found:
            known = ", ".join(model.names.projections())
            raise ValueError(f"the target {target!r} is none of the projections {known}")
        chosen += found
    nn.add_lora(
        model,
        chosen,
        settings.r,
        settings.alpha,
        dropout=settings.dropout,
        rslora=settings.rslora,
        quick=quick,
    )


def factors_of(model: LanguageModel) -> nn.Module:
    return model.select("*.lora_[AB]")


def save_adapters(model: LanguageModel, settings: AdapterSettings, base: str, folder: Path) -> None:
    arrays = {_PREFIX + name: each.value for name, each in factors_of(model).parameters().items()}
    abele.save_tensors(folder / WEIGHTS, arrays, {"format": "pt"})
    fields = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base,
        "r": settings.r,
        "lora_alpha": settings.alpha,
        "lora_dropout": settings.dropout,
        "use_rslora": settings.rslora,
        "target_modules": settings.targets,
        "bias": "none",
        "fan_in_fan_out": False,
    }
    write_json(folder / CONFIG, fields)


def load_adapters(model: LanguageModel, folder: Path) -> None:
    """Adapt the layers that the folder's config names."""
    config = Config(folder / CONFIG, read_json(folder / CONFIG))
    config.require(peft_type="LORA", bias="none", fan_in_fan_out=False, lora_bias=False)
    config.require(use_dora=False, use_qalora=False, rank_pattern=None, alpha_pattern=None)
    config.require(modules_to_save=None, exclude_modules=None, loftq_config=None)
    # Its other ways to start also change the frozen weights.
    if config.get("init_lora_weights", object, True) not in (True, False, "gaussian"):
        config.require(init_lora_weights=True)
    targets = config.get("target_modules", str | list)
    if not all(isinstance(target, str) for target in targets):
        config.refuse("target_modules", "must hold names")
    arrays = abele.load_tensors(folder / WEIGHTS)
    if isinstance(targets, list):
        # PEFT keeps names that matched nothing, such as those meant for another family.
        targets = [
            each for each in targets if any(f".{each}." in name for name in arrays)
        ] or targets
    rslora = config.get("use_rslora", bool, False)
    settings = AdapterSettings(targets, config.size("r", 8), config.number("lora_alpha", 8), rslora)
    config.finish(_IDLE_KEYS)
    try:
        add_adapters(model, settings)
        factors_of(model).load({name.removeprefix(_PREFIX): each for name, each in arrays.items()})
    except (ValueError, TypeError) as error:
        raise ValueError(f"the adapter in {folder} does not fit the model: {error}") from None


def digest_of(folder: Path) -> str:
    return hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()


def require_not_merged(model_folder: Path, folder: Path) -> None:
    """A merged model's config lists the adapters that are in its weights."""
    if digest_of(folder) in read_json(model_folder / "config.json").get("_merged_adapters", []):
        raise ValueError(f"the adapter in {folder} is merged into {model_folder} already")
