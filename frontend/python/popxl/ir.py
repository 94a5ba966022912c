"""The Ir."""

import os
from pathlib import Path

import abele
from abele._core import _at_caller
from popxl._options import PopartIr

__all__ = ["Ir"]


class Ir(abele.Ir):
    """A whole tensor program, whose operators, streams and Sessions follow PopXL's rules."""

    def __init__(self, replication: int | str = 1) -> None:
        super().__init__(flavour="popxl")
        self._pb_ir = PopartIr()
        self._has_session = False
        _require_one_replica(replication)

    @property
    def instance_replication_factor(self) -> int:
        """The number of replicas in this process."""
        options = self._pb_ir.getSessionOptions()
        return options.replicatedGraphCount if options.enableReplicatedGraphs else 1

    @property
    def replication_factor(self) -> int:
        """The number of replicas in all processes."""
        options = self._pb_ir.getSessionOptions()
        if options.enableDistributedReplicatedGraphs:
            return options.globalReplicationFactor
        return self.instance_replication_factor

    @replication_factor.setter
    def replication_factor(self, count: int) -> None:
        if self._has_session:
            raise RuntimeError(_at_caller("replication_factor: the Ir has a Session already"))
        _require_one_replica(count)
        options = self._pb_ir.getSessionOptions()
        options.enableReplicatedGraphs = False
        options.replicatedGraphCount = options.globalReplicationFactor = count

    def dot_checkpoint(self, check: str, save_dir: str | os.PathLike[str] | None = None) -> Path:
        """Write the graphs as a DOT file, by default in the `logDir` of the options."""
        return super().dot_checkpoint(
            check, save_dir or self._pb_ir.getSessionOptions().logDir or None
        )

    def _apply_options(self) -> str | None:
        """Act on the options for a Session that is about to be built. Return its cache folder."""
        _require_one_replica(self.replication_factor)
        options = self._pb_ir.getSessionOptions()
        self.options.check_log2_scale = options.throwIfLog2ScaleTensorNotInRange
        self.options.check_inplace_ambiguity = options.enableInplaceAmbiguityChecking
        for check in sorted(options.dotChecks):
            self.dot_checkpoint(check)
        return options.cachePath if options.enableEngineCaching else None


def _require_one_replica(replication: int | str) -> None:
    if replication != 1:
        problem = f"only one replica is supported so far, not {replication!r}"
        raise NotImplementedError(_at_caller(f"Ir: {problem}"))
