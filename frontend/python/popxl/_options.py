"""What PopXL programs reach through `ir._pb_ir`."""

import os
from dataclasses import dataclass, field

from popart import VirtualGraphMode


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


class PopartIr:
    """Stands in for the PopART object behind an Ir."""

    def __init__(self) -> None:
        self._options = SessionOptions()

    def getSessionOptions(self) -> SessionOptions:
        """Return the Ir's one set of options."""
        return self._options

    def logIr(self) -> None:
        """Do nothing. `str(ir)` gives the program."""
