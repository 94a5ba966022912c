"""Checkpoints: all variables as safetensors, under the file names that OpenCLIP uses."""

import re
from pathlib import Path

import abele

VERSION = 1
WEIGHTS = "open_clip_model.safetensors"
_VERSION_KEY, _EPOCH_KEY = "clip.checkpoint_version", "clip.epoch"
_LOSS_SCALER = {"__optimizer__.loss_scale", "__optimizer__.good_steps"}

Settings = dict[str, str]
"""By flag, what gives the weights their meaning but does not show in their shapes."""


def is_optimizers(name: str) -> bool:
    return name.startswith("__optimizer__.")


def checkpoints_in(folder: Path) -> dict[int, Path]:
    """By the number of epochs that they have been trained for, rising."""
    named = ((re.fullmatch(r"epoch_([0-9]+)\.pt", path.name), path) for path in folder.glob("*"))
    return dict(sorted((int(match[1]), path) for match, path in named if match))


def save_checkpoint(
    folder: Path, variables: dict[str, abele.HostData], epoch: int, settings: Settings
) -> Path:
    path = folder / f"epoch_{epoch}.pt"
    metadata = {f"clip.{flag}": value for flag, value in settings.items()}
    metadata |= {_VERSION_KEY: str(VERSION), _EPOCH_KEY: str(epoch)}
    abele.save_tensors(path, variables, metadata)
    return path


def save_weights(folder: Path, variables: dict[str, abele.HostData]) -> None:
    """As OpenCLIP loads them."""
    weights = {name: value for name, value in variables.items() if not is_optimizers(name)}
    abele.save_tensors(folder / WEIGHTS, weights, {"format": "pt"})


class Checkpoint:
    def __init__(self, path: Path, settings: Settings) -> None:
        with path.open("rb") as file:
            if file.read(4) == b"PK\3\4":
                raise ValueError(f"{path} was written by PyTorch; only safetensors are read")
        tensors = abele.load_tensors(path)
        version, epoch = (tensors.metadata.get(key, "") for key in (_VERSION_KEY, _EPOCH_KEY))
        if version.isdecimal() and int(version) > VERSION:
            raise ValueError(f"{path} has version {version}; this release reads up to {VERSION}")
        if not (version.isdecimal() and epoch.isdecimal()):
            raise ValueError(f"{path} is no checkpoint; weights alone go in --pretrained")
        for flag, value in settings.items():
            if (stored := tensors.metadata.get(f"clip.{flag}", value)) != value:
                raise ValueError(f"{path} was trained with another --{flag}: {stored}, not {value}")
        self.path, self.epochs, self._names = path, int(epoch), set(tensors)
        self.steps = int(tensors.get("__optimizer__.steps", 0))

    def restore(self, session: abele.LoadedSession) -> None:
        """The precision may be another, and so the loss scaler may come or go."""
        if (self._names ^ session.variables.keys()) - _LOSS_SCALER:
            advice = "give the same --lock flags, or start from it with --pretrained"
            raise ValueError(f"{self.path} was trained with other weights frozen; {advice}")
        session.load_variables(self.path, strict=False)
