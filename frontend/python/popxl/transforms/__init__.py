"""Functions that build graphs from graphs, and PopXL's scheduling hints."""

from collections.abc import Iterator
from contextlib import contextmanager

from abele import Graph
from abele._core import _at_caller
from popxl.context import get_current_graph, in_sequence, io_tiles
from popxl.transforms.autodiff import (
    ExpectedConnection,
    ExpectedConnectionType,
    GradGraphInfo,
    autodiff,
)

__all__ = [
    "ExpectedConnection",
    "ExpectedConnectionType",
    "GradGraphInfo",
    "autodiff",
    "decompose_sum",
    "io_tile_exchange",
    "merge_exchange",
]


@contextmanager
def merge_exchange() -> Iterator[None]:
    """Ask for the transfers in the block to happen together. It has no effect."""
    get_current_graph()
    yield


@contextmanager
def io_tile_exchange(verify_overlap: bool = True) -> Iterator[None]:  # noqa: ARG001
    """Combine `io_tiles`, `in_sequence(False)` and `merge_exchange`."""
    with io_tiles(), in_sequence(False), merge_exchange():
        yield


def decompose_sum(graph: Graph) -> Graph:
    """Return `graph` as it is."""
    if not isinstance(graph, Graph):
        raise TypeError(_at_caller(f"decompose_sum: expected a Graph, not {type(graph).__name__}"))
    return graph
