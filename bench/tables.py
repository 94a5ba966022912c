"""Lays out the benchmarks' tables."""

from collections.abc import Sequence
from statistics import median
from typing import Any

Trials = dict[str, list[dict[str, Any]]]
"""What each round has measured, by engine: "seconds", and perhaps "megabytes"."""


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


def against(peer: str, title: str, trials: Trials) -> str:
    """A row for each engine. Speeds are ratios within a round."""
    rows = [(title, "ms", f"speed vs {peer}", "peak memory, MB")]
    for engine, runs in trials.items():
        pairs = zip(runs, trials[peer], strict=True)
        peaks = [run["megabytes"] for run in runs if "megabytes" in run]
        rows.append(
            (
                engine,
                spread([1e3 * run["seconds"] for run in runs]),
                spread([theirs["seconds"] / run["seconds"] for run, theirs in pairs]),
                f"{median(peaks):.0f}" if peaks else "-",
            )
        )
    return align(rows)
