"""What a Trainer calls as it goes."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from abele._core import train as native

if TYPE_CHECKING:
    from abele.train._trainer import Trainer


class Callback:
    """Every process calls each hook. What one raises ends the fit."""

    #: Those that save checkpoints are called after the others, whose state is then up to date.
    saves_checkpoints = False

    def on_fit_start(self, trainer: Trainer) -> None:
        """Run after a checkpoint has been restored, and before anything is compiled."""

    def on_train_epoch_start(self, trainer: Trainer) -> None:
        """Run before an epoch's first step."""

    def on_train_batch_end(self, trainer: Trainer) -> None:
        """Run after each step, and after any validation that is due with it."""

    def on_validation_batch_end(self, trainer: Trainer) -> None:
        """Run after each batch of a validation."""

    def on_validation_end(self, trainer: Trainer) -> None:
        """Run when a validation's metrics are known."""

    def on_train_epoch_end(self, trainer: Trainer) -> None:
        """Run after an epoch's validation, but not if `max_steps` or `stop` cut the epoch short."""

    def on_train_end(self, trainer: Trainer) -> None:
        """Run last. Any one process may now read the model."""

    @property
    def state_key(self) -> str:
        """The name under which checkpoints keep its state."""
        return type(self).__qualname__

    def state_dict(self) -> dict[str, Any]:
        """Return what checkpoints should keep, in values that JSON has."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from what `state_dict` gave."""


class EarlyStopping(Callback):
    """Ends a fit after `patience` checks in a row without a gain of more than `min_delta`.

    It checks `monitor` after each validation, or if there is none after each epoch.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        *,
        mode: str = "min",
        patience: int = 3,
        min_delta: float = 0.0,
    ) -> None:
        self._options = monitor, mode, patience, min_delta
        self._native = native.EarlyStopping(*self._options)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": self._native.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _native=native.EarlyStopping(*state["_options"]))
        self._native.load_state(state["_native"])

    @property
    def best_score(self) -> float | None:
        """None before the first check."""
        return self._native.best_score()

    @property
    def wait_count(self) -> int:
        """The checks since the last gain."""
        return self._native.wait_count()

    def on_fit_start(self, trainer: Trainer) -> None:
        self._native.on_fit_start(trainer._native)

    def on_validation_end(self, trainer: Trainer) -> None:
        self._native.on_validation_end(trainer._native)

    def on_train_epoch_end(self, trainer: Trainer) -> None:
        self._native.on_train_epoch_end(trainer._native)

    @property
    def state_key(self) -> str:
        """It names the monitor and the mode."""
        return self._native.state_key()

    def state_dict(self) -> dict[str, Any]:
        return dict(json.loads(self._native.state()))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._native.load_state(json.dumps(state))
