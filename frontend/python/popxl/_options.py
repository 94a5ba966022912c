"""What PopXL programs reach through `ir._pb_ir`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakMethod

from popart import VirtualGraphMode

_REPLICATION_SETTINGS = {
    "enableReplicatedGraphs",
    "replicatedGraphCount",
    "enableDistributedReplicatedGraphs",
    "globalReplicationFactor",
    "globalReplicaOffset",
}


@dataclass
class SessionOptions:
    """PopART's settings, read when a Session is built. Others may be set too, to no effect."""

    throwIfLog2ScaleTensorNotInRange: bool = True
    # Creation order always gives a program a meaning, so this is checked only on request.
    enableInplaceAmbiguityChecking: bool = False

    enableReplicatedGraphs: bool = False
    replicatedGraphCount: int = 1
    enableDistributedReplicatedGraphs: bool = False
    globalReplicationFactor: int = 1
    globalReplicaOffset: int = 0

    enableEngineCaching: bool = field(default_factory=lambda: "POPXL_CACHE_DIR" in os.environ)
    cachePath: str = field(default_factory=lambda: os.getenv("POPXL_CACHE_DIR", "session_cache"))
    logDir: str = ""
    dotChecks: set[str] = field(default_factory=set)

    # The rest have no effect.
    partialsTypeMatMuls: str = ""
    enableStochasticRounding: bool = False
    numIOTiles: int = 0
    aliasZeroCopy: bool = True
    virtualGraphMode: VirtualGraphMode = VirtualGraphMode.Manual
    useHostCopyOps: bool = True
    enableExplicitMainLoops: bool = True
    explicitRecomputation: bool = True
    constantWeights: bool = False
    engineOptions: dict[str, str] = field(default_factory=dict)
    convolutionOptions: dict[str, str] = field(default_factory=dict)

    # Groupings and collectives need the number of replicas long before a Session does.
    _on_replication_change: WeakMethod[Callable[[], None]] | None = field(
        default=None, init=False, repr=False, compare=False
    )

    def __setattr__(self, name: str, value: object) -> None:
        if name not in _REPLICATION_SETTINGS or self._on_replication_change is None:
            super().__setattr__(name, value)
            return
        old, notify = getattr(self, name), self._on_replication_change()
        super().__setattr__(name, value)
        try:
            if notify is not None:
                notify()
        except Exception:
            super().__setattr__(name, old)
            raise

    def _replication(self) -> tuple[int, int, int]:
        """Return the number of all replicas, that of this process's, and the index of its first."""
        local = self.replicatedGraphCount if self.enableReplicatedGraphs else 1
        if self.enableDistributedReplicatedGraphs:
            return self.globalReplicationFactor, local, self.globalReplicaOffset
        return local, local, 0

    def _set_replication(self, total: int, local: int, offset: int) -> None:
        """Record what the Ir has already, and so without telling it."""
        vars(self).update(
            enableReplicatedGraphs=local > 1,
            replicatedGraphCount=local,
            enableDistributedReplicatedGraphs=total > local,
            globalReplicationFactor=total,
            globalReplicaOffset=offset,
        )


class PopartIr:
    """Stands in for the PopART object behind an Ir."""

    def __init__(self) -> None:
        self._options = SessionOptions()

    def getSessionOptions(self) -> SessionOptions:
        """Return the Ir's one set of options."""
        return self._options

    def logIr(self) -> None:
        """Do nothing. `str(ir)` gives the program."""
