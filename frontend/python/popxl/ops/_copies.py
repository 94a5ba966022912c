"""Copies whose results are recorded as being elsewhere."""

from abele import Tensor, ops
from popxl.context import ipu


def ipu_copy(t: Tensor, destination: int, source: int | None = None) -> Tensor:  # noqa: ARG001
    """Return a copy of `t` on the IPU `destination`."""
    with ipu(destination):
        return ops.identity(t)


def io_tile_copy(t: Tensor) -> Tensor:
    """Return a copy of `t` on the current tile set."""
    return ops.identity(t)
