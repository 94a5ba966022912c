"""Keeping checkpoints, and reading them."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from abele._core import train as native
from abele._core.train import CheckpointPolicy
from abele.train._callbacks import Callback

if TYPE_CHECKING:
    from abele._types import Array
    from abele.train._trainer import Trainer


@dataclass(frozen=True)
class Progress:
    """How far a run has come. Epochs count from 0, and a step is one update."""

    epoch: int
    is_epoch_finished: bool
    step: int
    step_in_epoch: int
    samples_in_epoch: int
    validated_step: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint's contents. The optimizer's arrays have names under `__optimizer__`."""

    arrays: dict[str, Array]
    is_weights_only: bool
    progress: Progress
    hyperparameters: dict[str, bool | int | float | str]
    callbacks: dict[str, str]


def read_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """Map a checkpoint and check all of it. Raise ValueError if it is damaged or too new."""
    arrays, is_weights_only, progress, hyperparameters, callbacks = native.read_checkpoint(path)
    return Checkpoint(arrays, is_weights_only, Progress(**progress), hyperparameters, callbacks)


class ModelCheckpoint(Callback):
    """Keeps the `save_top_k` checkpoints with the best `monitor`, or with -1 all.

    Without a monitor it keeps the newest. In `filename`, "{key:spec}" becomes "key=" and a metric,
    `epoch` or `step`. `save_last` keeps "last.ckpt" too, as a file or as a "link". It acts after
    each epoch and validation, unless a trigger is given. Its attributes are plain values.
    """

    saves_checkpoints = True

    def __init__(
        self,
        dirpath: str | os.PathLike[str] | None = None,
        filename: str | None = None,
        monitor: str | None = "val_loss",
        *,
        mode: str = "min",
        save_top_k: int = 1,
        save_last: bool | Literal["link"] | None = False,
        save_weights_only: bool = False,
        auto_insert_metric_name: bool = True,
        every_n_epochs: int | None = None,
        every_n_train_steps: int | None = None,
        train_time_interval: timedelta | float | None = None,
    ) -> None:
        if isinstance(train_time_interval, timedelta):
            train_time_interval = train_time_interval.total_seconds()
        self.dirpath = None if dirpath is None else os.fspath(dirpath)
        self.filename = "{epoch}-{step}" if filename is None else filename
        self.monitor = monitor
        self.mode = mode
        self.save_top_k = save_top_k
        self.save_last = save_last
        self.save_weights_only = save_weights_only
        self.auto_insert_metric_name = auto_insert_metric_name
        self.every_n_epochs = every_n_epochs
        self.every_n_train_steps = every_n_train_steps
        self.train_time_interval = train_time_interval

        self.best_k_models: dict[str, float] = {}
        self.best_model_path = ""
        self.best_model_score: float | None = None
        self.kth_best_model_path = ""
        self.kth_value: float | None = None
        self.last_model_path = ""
        self._ranked_dirpath = ""
        self._is_dirpath_default = False
        # It checks the options.
        CheckpointPolicy(self)

    def save_checkpoint(self, trainer: Trainer, path: str) -> None:
        """Write one file. Only process 0 calls it, after all have gathered."""
        trainer.save_checkpoint(path, self.save_weights_only)

    def on_fit_start(self, trainer: Trainer) -> None:
        if self._is_dirpath_default and self.dirpath == self._ranked_dirpath:
            self.dirpath = None
        self._is_dirpath_default = self.dirpath is None
        CheckpointPolicy(self).on_fit_start(trainer)
        self.dirpath = self._ranked_dirpath

    def on_train_batch_end(self, trainer: Trainer) -> None:
        progress = trainer.progress
        counts = self.every_n_train_steps is not None or self.train_time_interval is not None
        if counts or progress.validated_step == progress.step:
            CheckpointPolicy(self).on_train_batch_end(trainer)

    def on_train_epoch_end(self, trainer: Trainer) -> None:
        CheckpointPolicy(self).on_train_epoch_end(trainer)

    def on_train_end(self, trainer: Trainer) -> None:
        CheckpointPolicy(self).on_train_end(trainer)

    @property
    def state_key(self) -> str:
        """It names the monitor and the mode."""
        return CheckpointPolicy(self).state_key()

    def state_dict(self) -> dict[str, Any]:
        return dict(json.loads(CheckpointPolicy(self).state()))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        CheckpointPolicy(self).load_state(json.dumps(state))
