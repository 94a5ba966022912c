"""Checks for people who write ops of their own."""

import itertools

from abele import Constant, Graph, Tensor, Variable, dtypes, ops
from abele._core import _at_caller


def check_in_graph(graph: Graph, **tensors: Tensor) -> None:
    """Raise ValueError if a tensor is not in `graph`."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(_at_caller(f"{name} must be a Tensor, not {type(tensor).__name__}"))
        if tensor not in graph:
            raise ValueError(_at_caller(f"{name} is {tensor!r}, which is not in {graph!r}"))


def check_tensor_ipu_and_tile_set(**tensors: Tensor) -> None:
    """Raise ValueError if two tensors are known to be on different IPUs or tile sets."""
    placed = [(name, t) for name, t in tensors.items() if not isinstance(t, Variable | Constant)]
    for (name, t), (other_name, other) in itertools.pairwise(placed):
        if t.ipu != other.ipu:
            difference = f"IPUs: {t.ipu} and {other.ipu}"
        elif t.tile_set != other.tile_set:
            difference = f"tile sets: {t.tile_set} and {other.tile_set}"
        else:
            continue
        raise ValueError(_at_caller(f"{name} and {other_name} are on different {difference}"))


def cast_if_needed(t: Tensor, data_type: dtypes.dtype) -> Tensor:
    """Return `t` itself if it has that dtype, and otherwise a cast of it."""
    return t if t.dtype is data_type else ops.cast(t, data_type)


def handle_negative_axis(t: Tensor, axis: int) -> int:
    """Return `axis` counted from the front."""
    return axis + t.rank if axis < 0 else axis
