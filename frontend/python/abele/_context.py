"""Context managers for building graphs. Each also works as a decorator."""

from collections.abc import Iterator
from contextlib import ContextDecorator, contextmanager
from typing import Literal

from abele._core import (
    _at_caller,
    _enter_name_scope,
    _enter_sequence,
    _exit_name_scope,
    _exit_sequence,
)


@contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Put "<name>/" before the names of the tensors that this thread makes inside the block."""
    _enter_name_scope(name)
    try:
        yield
    finally:
        _exit_name_scope()


class _InSequence(ContextDecorator):
    def __init__(self, ordered: bool | None) -> None:
        self._ordered = ordered

    def __enter__(self) -> None:
        _enter_sequence(self._ordered)

    def __exit__(self, *args: object) -> None:
        _exit_sequence()


def in_sequence(mode: bool | Literal["pass"] = True) -> _InSequence:
    """Ask for ops to run in the order of their creation, which a program always means anyway.

    The mode matters only to `IrOptions.check_inplace_ambiguity`. `False` leaves the ops unordered
    among themselves but between their neighbours, and "pass" adds no constraint.
    """
    if not isinstance(mode, bool) and mode != "pass":
        error = ValueError if isinstance(mode, str) else TypeError
        raise error(_at_caller(f"in_sequence: mode must be True, False or 'pass', not {mode!r}"))
    return _InSequence(mode if isinstance(mode, bool) else None)


class LocationInfo:
    """Where a tensor is kept, under PopXL's names."""

    def __init__(self, remote: bool, sharded: bool) -> None:
        self._remote, self._sharded = remote, sharded

    def isRemote(self) -> bool:  # noqa: N802
        """Return whether it is a variable in remote memory."""
        return self._remote

    def isSharded(self) -> bool:  # noqa: N802
        """Return whether it is a shard, or a variable that is cut into shards."""
        return self._sharded
