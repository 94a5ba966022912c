"""The Ir."""

import os
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Literal

import abele
from popxl._options import PopartIr

__all__ = ["Ir"]


class Ir(abele.Ir):
    """A whole tensor program, whose operators, streams and Sessions follow PopXL's rules."""

    def __init__(self, replication: int | Literal["popdist"] = 1) -> None:
        super().__init__(replication, flavour="popxl")
        self._pb_ir = PopartIr()
        options = self._pb_ir.getSessionOptions()
        options._set_replication(*self._replication)
        options._on_replication_change = weakref.WeakMethod(self._follow_options)

    @property
    def instance_replication_factor(self) -> int:
        """The number of replicas in this process."""
        return self._pb_ir.getSessionOptions()._replication()[1]

    @property
    def replication_factor(self) -> int:
        """The number of replicas in all processes. It is final once there is a Session."""
        return self._pb_ir.getSessionOptions()._replication()[0]

    @replication_factor.setter
    def replication_factor(self, count: int) -> None:
        vars(abele.Ir)["replication_factor"].fset(self, count)
        self._pb_ir.getSessionOptions()._set_replication(*self._replication)

    def dot_checkpoint(self, check: str, save_dir: str | os.PathLike[str] | None = None) -> Path:
        """Write the graphs as a DOT file, by default in the `logDir` of the options."""
        return super().dot_checkpoint(
            check, save_dir or self._pb_ir.getSessionOptions().logDir or None
        )

    def _follow_options(self) -> None:
        # They are set one by one, so until a Session is built they may contradict each other.
        with suppress(ValueError):
            self._apply_replication()

    def _apply_replication(self) -> None:
        wanted = self._pb_ir.getSessionOptions()._replication()
        if wanted != self._replication:
            self._replication = wanted

    def _apply_options(self) -> str | None:
        """Act on the options for a Session that is about to be built. Return its cache folder."""
        self._apply_replication()
        options = self._pb_ir.getSessionOptions()
        self.options.check_log2_scale = options.throwIfLog2ScaleTensorNotInRange
        self.options.check_inplace_ambiguity = options.enableInplaceAmbiguityChecking
        for check in sorted(options.dotChecks):
            self.dot_checkpoint(check)
        return options.cachePath if options.enableEngineCaching else None
