"""Checks of the hints that only an IPU can use."""

from collections.abc import Iterable
from numbers import Real

from abele._core import _at_caller


def check_memory_proportion(op: str, proportion: object) -> None:
    """Raise unless `proportion` is None or a fraction."""
    if proportion is None:
        return
    problem = f"{op}: an available memory proportion is a number from 0 to 1, not {proportion!r}"
    if not isinstance(proportion, Real):
        raise TypeError(_at_caller(problem))
    if not 0 <= float(proportion) <= 1:
        raise ValueError(_at_caller(problem))


def check_choice(op: str, name: str, value: object, choices: tuple[object, ...]) -> None:
    """Raise unless `value` is among `choices`."""
    if value not in choices:
        raise ValueError(_at_caller(f"{op}: {name} must be one of {choices}, not {value!r}"))


def check_conv_hints(
    op: str,
    proportions: Iterable[float] | None,
    partials_types: Iterable[str] | None,
    dithering: Iterable[int] | None,
) -> None:
    """Check each entry of a convolution's three lists."""
    for proportion in _entries(op, "available_memory_proportions", proportions):
        check_memory_proportion(op, proportion)
    for partials_type in _entries(op, "partials_types", partials_types):
        check_choice(op, "each of partials_types", partials_type, ("half", "float"))
    for flag in _entries(op, "enable_conv_dithering", dithering):
        check_choice(op, "each of enable_conv_dithering", flag, (0, 1))


def _entries(op: str, name: str, hint: object) -> Iterable[object]:
    if hint is None:
        return ()
    if isinstance(hint, str) or not isinstance(hint, Iterable):
        raise TypeError(_at_caller(f"{op}: {name} must be a list, not {hint!r}"))
    return hint
