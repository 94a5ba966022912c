"""Lays out the benchmarks' tables."""

from collections.abc import Sequence
from statistics import median


def align(rows: Sequence[Sequence[str]]) -> str:
    """The first column is flush left, and the others are flush right."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "   ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    )


def spread(values: Sequence[float]) -> str:
    """The median, and the range."""
    return f"{median(values):.4g} ({min(values):.4g} to {max(values):.4g})"
