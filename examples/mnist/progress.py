"""A progress bar for terminals."""

import sys
from collections.abc import Collection, Iterator
from typing import TypeVar

_WIDTH = 40

T = TypeVar("T")


def progress(title: str, items: Collection[T]) -> Iterator[T]:
    """Yields `items`, showing a bar meanwhile on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    shown = 0
    try:
        for done, item in enumerate(items, 1):
            yield item
            filled = done * _WIDTH // len(items)
            if filled != shown:
                shown = filled
                _draw(f"{title} [{'#' * filled:{_WIDTH}}] {done}/{len(items)}")
    finally:
        _draw("\033[K")


def _draw(text: str) -> None:
    print(f"\r{text}", end="", file=sys.stderr, flush=True)
