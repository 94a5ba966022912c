"""The current graph, and the blocks that describe new ops. Each block also works as a decorator."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, overload

from abele import (
    Graph,
    Ir,
    _core,
    gcg,
    get_current_graph,
    get_ir,
    get_main_graph,
    gir,
    gmg,
    in_sequence,
    name_scope,
)
from popxl.tensor_location import TileSet

__all__ = [
    "Context",
    "debug_context_frame_offset",
    "gcg",
    "get_current_context",
    "get_current_graph",
    "get_ir",
    "get_main_graph",
    "gir",
    "gmg",
    "in_sequence",
    "io_tiles",
    "ipu",
    "name_scope",
    "op_debug_context",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Context:
    """What the blocks that this thread is inside say, at the moment of asking."""

    @property
    def graph(self) -> Graph:
        """The current graph."""
        return get_current_graph()

    @property
    def main_graph(self) -> Graph:
        """The main graph of the current Ir."""
        return get_main_graph()

    @property
    def ir(self) -> Ir:
        """The Ir of the current graph."""
        return get_ir()

    @property
    def ipu_id(self) -> int:
        """What the innermost `ipu` block says, by default 0."""
        return _core._current_placement()[0]

    @property
    def io_tile_set(self) -> TileSet:
        """IO inside `io_tiles`, and otherwise Compute."""
        return TileSet.IO if _core._current_placement()[1] else TileSet.Compute

    @property
    def name_scopes(self) -> tuple[str, ...]:
        """The open name scopes, outermost first."""
        return _core._current_name_scopes()

    @property
    def in_sequence(self) -> bool | Literal["pass"] | None:
        """The mode of the innermost `in_sequence` block, if there is one."""
        return _core._current_sequence()


_context = Context()


def get_current_context() -> Context:
    """Return the view of this thread's blocks."""
    return _context


@contextmanager
def _placement(ipu: int, on_io_tiles: bool) -> Iterator[None]:
    _core._enter_placement(ipu, on_io_tiles)
    try:
        yield
    finally:
        _core._exit_placement()


@contextmanager
def ipu(ipu: int) -> Iterator[None]:
    """Record `ipu` as the `Tensor.ipu` of the tensors that are made inside the block."""
    with _placement(operator.index(ipu), _core._current_placement()[1]):
        yield


@contextmanager
def io_tiles() -> Iterator[None]:
    """Record "io" as the `Tensor.tile_set` of the tensors that are made inside the block."""
    with _placement(_core._current_placement()[0], on_io_tiles=True):
        yield


@overload
def op_debug_context(name: str) -> Callable[[_Function], _Function]: ...
@overload
def op_debug_context(name: _Function) -> _Function: ...
def op_debug_context(name: str | Callable[..., Any]) -> Callable[..., Any]:
    """Leave a function as it is, bare or given a name. An op records the line that made it."""
    return _unchanged if isinstance(name, str) else name


def debug_context_frame_offset(i: int) -> Callable[[_Function], _Function]:  # noqa: ARG001
    """Return a decorator that leaves a function as it is."""
    return _unchanged


def _unchanged(function: _Function) -> _Function:
    return function
