"""Names for where an IPU keeps a tensor and runs an op. None has an effect."""

import enum
from dataclasses import dataclass


class TensorStorage(enum.Enum):
    """Which memory holds a tensor."""

    OnChip = enum.auto()
    OffChip = enum.auto()


class ReplicatedTensorSharding(enum.Enum):
    """Whether replicas share a tensor out."""

    Off = enum.auto()
    On = enum.auto()


@dataclass
class TensorLocation:
    """A storage and a sharding."""

    storage: TensorStorage = TensorStorage.OnChip
    replicated_tensor_sharding: ReplicatedTensorSharding = ReplicatedTensorSharding.Off


class TileSet(enum.Enum):
    """The kinds of an IPU's tiles."""

    Compute = enum.auto()
    IO = enum.auto()
    Undefined = enum.auto()


class ExecutionContext(enum.Enum):
    """The parts of a PopART program."""

    Normal = enum.auto()
    AccumulateOuterFragment = enum.auto()
    WeightsFromHostFragment = enum.auto()
    WeightsToHostFragment = enum.auto()
    OptimizerFromHostFragment = enum.auto()
    Subgraph = enum.auto()
