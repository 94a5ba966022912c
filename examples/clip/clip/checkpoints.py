"""Checkpoints: all variables as safetensors, under the file names that OpenCLIP uses."""

import re
from pathlib import Path

import abele

VERSION = 1
WEIGHTS = "open_clip_model.safetensors"
_VERSION_KEY, _EPOCH_KEY = "clip.checkpoint_version", "clip.epoch"


def is_optimizers(name: str) -> bool:
    return name.startswith("__optimizer__.")


def checkpoints_in(folder: Path) -> dict[int, Path]:
    """By the number of epochs that they have been trained for, rising."""
    named = ((re.fullmatch(r"epoch_([0-9]+)\.pt", path.name), path) for path in folder.glob("*"))
    return dict(sorted((int(match[1]), path) for match, path in named if match))


def save_checkpoint(folder: Path, variables: dict[str, abele.HostData], epoch: int) -> Path:
    path = folder / f"epoch_{epoch}.pt"
    abele.save_tensors(path, variables, {_VERSION_KEY: str(VERSION), _EPOCH_KEY: str(epoch)})
    return path


def save_weights(folder: Path, variables: dict[str, abele.HostData]) -> None:
    """As OpenCLIP loads them."""
    weights = {name: value for name, value in variables.items() if not is_optimizers(name)}
    abele.save_tensors(folder / WEIGHTS, weights, {"format": "pt"})


def epochs_of(path: Path) -> int:
    with path.open("rb") as file:
        if file.read(4) == b"PK\3\4":
            raise ValueError(f"{path} was written by PyTorch; only safetensors are read")
    metadata = abele.load_tensors(path).metadata
    version, epoch = metadata.get(_VERSION_KEY, ""), metadata.get(_EPOCH_KEY, "")
    if version.isdecimal() and int(version) > VERSION:
        raise ValueError(f"{path} has version {version}, but this release reads up to {VERSION}")
    if not (version.isdecimal() and epoch.isdecimal()):
        raise ValueError(f"{path} is no checkpoint; weights alone go in --pretrained")
    return int(epoch)
