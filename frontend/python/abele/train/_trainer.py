"""The loop around a training step."""

import json
import os
import signal
import sys
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from abele._core import Session
from abele._core import train as native
from abele._objective import Objective, flat_objective
from abele._options import refuse_unknown, require_instance
from abele.dtypes import dtype, float32
from abele.nn import Module
from abele.optim import Optimizer
from abele.train._callbacks import Callback
from abele.train._checkpoints import Progress
from abele.train._data import Data

PathLike = str | os.PathLike[str]
Hyperparameter = bool | int | float | str


class Stopped(SystemExit):
    """A fit has saved its state, and has ended for SIGTERM. The process exits with status 143."""


@dataclass
class TensorBoardLogger:
    """Logs go to `<save_dir>/<name>/<version>`. An empty name leaves its level out.

    A number N gives "version_N", and text stands as it is. By default it is the next number.
    """

    save_dir: PathLike | None = None
    name: str = "lightning_logs"
    version: int | str | None = None


class SessionOptions(TypedDict, total=False):
    """What a Trainer passes on to its `Session`."""

    device: str
    threads: int | None
    cache_dir: PathLike | None
    target: str | None
    allow_tf32: bool
    collective_timeout: float | None
    remote_dir: PathLike | None


class Trainer:
    """Runs one fit, for `max_epochs` or `max_steps`, whichever ends first, or else for one epoch.

    `replicas` counts those of all processes, and is by default the launcher's number. With several
    processes, all must call the same methods, unless they only read.

    Logs and checkpoints go under `default_root_dir`. Unless a callback saves checkpoints,
    `enable_checkpointing` keeps the best, or without validation the newest. A run with a
    `resume_dir` starts from the furthest checkpoint there, and writes one there after each epoch,
    every `resume_interval` seconds, and on SIGTERM.
    """

    #: Those of the fit, for callbacks.
    model: Module
    optimizer: Optimizer

    def __init__(
        self,
        *,
        max_epochs: int | None = None,
        max_steps: int | None = None,
        replicas: int | None = None,
        callbacks: Sequence[Callback] = (),
        validate_every_n_epochs: int = 1,
        validate_every_n_steps: int | None = None,
        default_root_dir: PathLike | None = None,
        logger: TensorBoardLogger | bool | None = True,
        log_every_n_steps: int = 50,
        hyperparameters: Mapping[str, object] | None = None,
        progress_bar: bool = True,
        enable_checkpointing: bool = True,
        resume_dir: PathLike | None = None,
        resume_interval: float = 600.0,
        **session: Unpack[SessionOptions],
    ) -> None:
        refuse_unknown("Trainer", session, SessionOptions)
        if logger is not None and not isinstance(logger, bool):
            require_instance("Trainer", "logger", logger, TensorBoardLogger)
        self.callbacks = (callbacks,) if isinstance(callbacks, Callback) else tuple(callbacks)
        for callback in self.callbacks:
            require_instance("Trainer", "each callback", callback, Callback)
        options = {
            "max_epochs": max_epochs,
            "max_steps": max_steps,
            "replicas": replicas,
            "validate_every_n_epochs": validate_every_n_epochs,
            "validate_every_n_steps": validate_every_n_steps,
            "default_root_dir": default_root_dir,
            "logger": TensorBoardLogger() if logger is True else logger or None,
            "log_every_n_steps": log_every_n_steps,
            "hyperparameters": {k: _plain(v) for k, v in (hyperparameters or {}).items()},
            "progress_bar": progress_bar,
            "enable_checkpointing": enable_checkpointing,
            "resume_dir": resume_dir,
            "resume_interval": resume_interval,
        }
        hooks = [_hooks_of(callback, self) for callback in self.callbacks]
        self._native = native.Trainer({**options, **session}, hooks, _warn)

    def fit(
        self,
        model: Module,
        optimizer: Optimizer,
        objective: Objective,
        data: Data,
        validation: Data | None = None,
        resume: PathLike | None = None,
    ) -> dict[str, float]:
        """Train `model`, and return the last metrics. `objective` is as for `Optimizer.minimize`.

        The samples of an epoch that do not fill a last step are left out. Validation gives
        `objective` every sample once, in evaluation mode. `resume` is a checkpoint, or a folder
        for the one with the most steps.
        """
        require_instance("fit", "model", model, Module)
        require_instance("fit", "optimizer", optimizer, Optimizer)
        require_instance("fit", "data", data, Data)
        if validation is not None:
            require_instance("fit", "validation", validation, Data)
        flat = flat_objective("fit", objective)
        self.model, self.optimizer = model, optimizer
        stop = self._native.fit(model._tree, optimizer._native, flat, data, validation, resume)
        if stop is not None:
            sys.stderr.write(f"abele: {stop.decode(errors='backslashreplace')}\n")
            raise Stopped(128 + signal.SIGTERM)
        return self.metrics

    def validate(
        self, objective: Objective, data: Data, compute_dtype: dtype = float32
    ) -> dict[str, float]:
        """Return the means of the figures over `data`, under their own names."""
        require_instance("validate", "data", data, Data)
        return self._native.validate(flat_objective("validate", objective), data, compute_dtype)

    @property
    def progress(self) -> Progress:
        """The epoch, the step and the metrics."""
        return Progress(**self._native.progress())

    @property
    def metrics(self) -> dict[str, float]:
        """The latest "train_loss", "train_loss_epoch", "val_loss" and so on."""
        return self.progress.metrics

    @property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        """Those given, and after a resume the checkpoint's others."""
        return self._native.hyperparameters()

    @property
    def steps_per_epoch(self) -> int | None:
        """None before a fit, and for data from an iterable."""
        return self._native.steps_per_epoch()

    @property
    def has_validation(self) -> bool:
        """Whether the fit was given data to validate on."""
        return self._native.has_validation()

    @property
    def log_dir(self) -> Path | None:
        """None before a fit, and without a logger."""
        return self._native.log_dir()

    @property
    def resumed_from(self) -> Path | None:
        """The checkpoint from which the fit started."""
        return self._native.resumed_from()

    @property
    def session(self) -> Session:
        """That of the fit, whose main program is the step."""
        return self._native.session()

    @property
    def rank(self) -> int:
        """The number of this process."""
        return self._native.rank()

    @property
    def replicas(self) -> int:
        """Their number in all processes."""
        return self._native.replicas()

    def log(self, name: str, value: float) -> None:
        """Add one to the metrics, and to the log."""
        self._native.log(name, value)

    def stop(self) -> None:
        """End the fit after this step, if any process asks."""
        self._native.stop()

    def gather(self) -> None:
        """Bring the model and the optimizer to the host, where one process can read them alone."""
        self._native.gather()

    def save_checkpoint(self, path: PathLike, weights_only: bool = False) -> None:
        """Gather, and on process 0 write the file."""
        self._native.save_checkpoint(path, weights_only)

    def any(self, own: bool) -> bool:
        """Return whether it is true on any process."""
        return self._native.any(own)

    def broadcast(self, own: str) -> str:
        """Return the text of process 0."""
        return self._native.broadcast(own)


def _hooks_of(callback: Callback, trainer: Trainer) -> dict[str, Any]:
    """Return the methods that `callback` overrides, as the extension calls them."""
    # The garbage collector cannot see a cycle that leads through the extension.
    own, owner = weakref.proxy(callback), weakref.ref(trainer)

    def overrides(name: str) -> bool:
        return getattr(getattr(callback, name), "__func__", None) is not getattr(Callback, name)

    def hook(name: str) -> Callable[[], object]:
        return lambda: getattr(own, name)(owner())

    for name in dir(callback):
        if name.startswith("on_") and not hasattr(Callback, name):
            warnings.warn(
                f"{type(callback).__name__}.{name} is no hook, and is never called", stacklevel=4
            )
    names = [name for name in vars(Callback) if name.startswith("on_") and overrides(name)]
    hooks: dict[str, Any] = {name: hook(name) for name in names}
    hooks["saves_checkpoints"] = callback.saves_checkpoints
    if overrides("state_dict"):
        hooks["state_key"] = callback.state_key
        hooks["state"] = lambda: json.dumps(own.state_dict())
        hooks["load_state"] = lambda state: own.load_state_dict(json.loads(state))
    return hooks


def _plain(value: object) -> Hyperparameter:
    value = value.item() if isinstance(value, np.generic) else value
    is_huge = isinstance(value, int) and value.bit_length() > np.iinfo(np.int64).bits - 1
    return value if isinstance(value, Hyperparameter) and not is_huge else str(value)


def _warn(message: bytes) -> None:
    warnings.warn(message.decode(errors="backslashreplace"), stacklevel=2)
