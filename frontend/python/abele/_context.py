"""Context managers for building graphs. Each also works as a decorator."""

from collections.abc import Iterator
from contextlib import ContextDecorator, contextmanager, nullcontext
from typing import Literal

from abele._core import _at_caller, _enter_name_scope, _exit_name_scope


@contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Put "<name>/" before the names of the tensors that this thread makes inside the block."""
    _enter_name_scope(name)
    try:
        yield
    finally:
        _exit_name_scope()


class _NoEffect(nullcontext[None], ContextDecorator):
    """Does nothing, as a block or as a decorator."""


def in_sequence(mode: bool | Literal["pass"] = True) -> _NoEffect:
    """Ask for ops to run in the order of their creation, which a program always means anyway."""
    if not isinstance(mode, bool) and mode != "pass":
        error = ValueError if isinstance(mode, str) else TypeError
        raise error(_at_caller(f"in_sequence: mode must be True, False or 'pass', not {mode!r}"))
    return _NoEffect()
