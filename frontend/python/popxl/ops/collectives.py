"""Abele's collectives, with PopXL's placement hints and PopART's names for groups of replicas."""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral

from abele import Constant, Tensor, Variable
from abele._core import _at_caller
from abele.ops import collectives as _collectives
from abele.ops.collectives import *  # noqa: F403
from popxl.ops._copies import ipu_copy


class CommGroupType(enum.Enum):
    """How PopART groups replicas. No op takes it."""

    All = enum.auto()
    Consecutive = enum.auto()
    Orthogonal = enum.auto()
    Ungrouped = enum.auto()


@dataclass
class CommGroup:
    """A kind of group, and its size."""

    type: CommGroupType = CommGroupType.All
    replicaGroupSize: int = 0


def all_reduce(  # type: ignore[no-redef]
    ts: Iterable[Tensor], ipus: Iterable[int] | None = None, op: str = "add"
) -> list[Tensor]:
    """See `abele.ops.collectives.all_reduce`. Results lie on `ipus`, or else where `ts` do."""
    return _across_ipus(_collectives.all_reduce, ts, ipus, op)


def all_reduce_identical_inputs(  # type: ignore[no-redef]
    ts: Iterable[Tensor], ipus: Iterable[int] | None = None, op: str = "add"
) -> list[Tensor]:
    """Return copies of `ts`, with the gradient of `all_reduce`."""
    return _across_ipus(_collectives.all_reduce_identical_inputs, ts, ipus, op)


def all_reduce_identical_grad_inputs(  # type: ignore[no-redef]
    ts: Iterable[Tensor], ipus: Iterable[int] | None = None, op: str = "add"
) -> list[Tensor]:
    """Return `all_reduce`, with the gradient of copies of `ts`."""
    return _across_ipus(_collectives.all_reduce_identical_grad_inputs, ts, ipus, op)


def _across_ipus(
    reduce: Callable[..., list[Tensor]], ts: Iterable[Tensor], ipus: Iterable[int] | None, op: str
) -> list[Tensor]:
    ts = list(ts)
    places = list(ipus) if isinstance(ipus, Iterable) else []
    are_ipus = all(isinstance(ipu, Integral) and ipu >= 0 for ipu in places)
    if ipus is not None and not (are_ipus and len(places) == len(ts)):
        problem = f"ipus must number one IPU for each of the {len(ts)} tensors, got {ipus!r}"
        raise ValueError(_at_caller(f"{reduce.__name__}: {problem}"))
    results = reduce(ts, op=op)
    for index, (t, result) in enumerate(zip(ts, results, strict=True)):
        # Variables and constants are on no IPU.
        own = result.ipu if isinstance(t, Variable | Constant) else t.ipu
        ipu = places[index] if places else own
        if ipu != result.ipu:
            results[index] = ipu_copy(result, ipu)
    return results
