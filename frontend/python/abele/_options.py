"""Keyword options that a TypedDict lists."""

from collections.abc import Iterable

from abele._core import _at_caller


def refuse_unknown(op: str, given: Iterable[str], options: type) -> None:
    """Raise TypeError for a name that the TypedDict `options` lacks."""
    for name in given:
        if name not in options.__annotations__:
            raise TypeError(_at_caller(f"{op}: there is no option {name!r}"))


def require_instance(op: str, name: str, value: object, kind: type) -> None:
    """Raise TypeError unless `value` is of that class."""
    if not isinstance(value, kind):
        problem = f"{name} must be of the class {kind.__name__}, not {type(value).__name__}"
        raise TypeError(_at_caller(f"{op}: {problem}"))
