"""PopART's way to name groups of replicas. It has no effect, and there are no collectives yet."""

import enum
from dataclasses import dataclass


class CommGroupType(enum.Enum):
    """How replicas are grouped."""

    All = enum.auto()
    Consecutive = enum.auto()
    Orthogonal = enum.auto()
    Ungrouped = enum.auto()


@dataclass
class CommGroup:
    """A kind of group, and its size."""

    type: CommGroupType = CommGroupType.All
    replicaGroupSize: int = 0
