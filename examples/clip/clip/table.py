"""A CSV of images and captions, as people save it."""

import csv
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from clip.images import Source, has_image_suffix
from common.files import read_text

_SEPARATORS = "\t,;"


class Pair(NamedTuple):
    image: Source
    caption: str


class _Header(NamedTuple):
    lines_up_to_it: int
    separator: str
    cells: list[str]
    columns: list[int]


def read_pairs(path: Path, keys: tuple[str, str], separator: str | None = None) -> list[Pair]:
    """`keys` name the columns of the images and of the captions."""
    lines = [line + "\n" for line in read_text(path).split("\n")]
    header = _find_header(path, lines, keys, _separators(separator))
    pairs, width = [], _filled_width(header.cells)
    for place, cells in _rows(path, lines, header.separator, header.lines_up_to_it):
        filled = _filled_width(cells)
        if not filled:
            continue
        # A caption may have spilled into a later column, and pushed an empty cell out.
        is_pushed = len(cells) > len(header.cells) and filled > max(header.columns) + 1
        if is_pushed or filled > width:
            counts = f"{len(cells) if is_pushed else filled} cells, but the header has {width}"
            raise ValueError(f"{place}: {counts}; quote a caption with {header.separator!r} in it")
        image, caption = (cells[i].strip() if i < len(cells) else "" for i in header.columns)
        for key, cell in zip(keys, (image, caption), strict=True):
            if not cell:
                raise ValueError(f"{place}: the column {key!r} is empty")
        pairs.append(Pair(Source(_locate(image, path.parent, place), place), caption))
    if not pairs:
        raise ValueError(f"{path} has no rows below its header")
    return pairs


def _separators(given: str | None) -> str:
    if given is None:
        return _SEPARATORS
    separator = given.replace("\\t", "\t")
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"--csv-separator cannot be {given!r}")
    return separator


def _filled_width(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)


def _loose_cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _find_header(path: Path, lines: list[str], keys: Sequence[str], separators: str) -> _Header:
    """The first line that has both keys. What stands above it is a title."""
    wanted = [key.strip().casefold() for key in keys]
    for number, line in enumerate(lines, 1):
        found = []
        for separator in separators:
            cells = _loose_cells(line, separator)
            names = [cell.strip().casefold() for cell in cells]
            if not all(key in names for key in wanted):
                continue
            if twice := [key for key in wanted if names.count(key) > 1]:
                raise ValueError(f"{path}:{number}: two columns are called {twice[0]!r}")
            found.append(_Header(number, separator, cells, [*map(names.index, wanted)]))
        if len(found) > 1:
            either = " or ".join(repr(header.separator) for header in found)
            raise ValueError(f"{path}:{number}: {either} may part the cells; see --csv-separator")
        if found:
            return found[0]
    advice = "see --csv-img-key, --csv-caption-key and --csv-separator"
    raise ValueError(f"{path} has no header with {keys[0]!r} and {keys[1]!r}; {advice}")


def _rows(
    path: Path, lines: list[str], separator: str, start: int
) -> Iterator[tuple[str, list[str]]]:
    """Each with the place of its first line."""
    while start < len(lines):
        place = f"{path}:{start + 1}"
        try:
            cells, taken = _row_at(lines, start, separator)
        except csv.Error as error:
            if separator != "\t":
                raise ValueError(f"{place}: its quotes do not pair up: {error}") from None
            # With tabs, many writers leave quotation marks as they are.
            cells, taken = lines[start].split("\t"), 1
        if taken > 1:
            rows = [i for i in range(start, start + taken) if _names_an_image(lines[i], separator)]
            if len(rows) > 1:
                raise ValueError(f"{place}: a quote opens here and takes in line {rows[1] + 1}")
        yield place, cells
        start += taken


def _row_at(lines: list[str], start: int, separator: str) -> tuple[list[str], int]:
    """Its cells, and the number of its lines."""

    def read(change: Callable[[str], str]) -> tuple[list[str], int]:
        rest = (change(lines[i]) for i in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        return next(reader), reader.line_num

    try:
        return read(str)
    except csv.Error:
        # The module allows no blanks after a closing quote.
        return read(partial(re.sub, f'" +(?={re.escape(separator)}|$)', '"'))


def _names_an_image(line: str, separator: str) -> bool:
    cells = [cell.strip('" \n') for cell in line.split(separator)]
    return len(cells) > 1 and any(has_image_suffix(Path(cell)) for cell in cells)


def _files(name: str, folder: Path) -> list[str]:
    """A relative path may start from here, as in OpenCLIP, or from the CSV's folder."""
    # os.path is faster than pathlib, and takes a name that is too long as missing.
    paths = dict.fromkeys([name, os.path.join(folder, name)])  # noqa: PTH118
    return list(filter(os.path.isfile, paths))


def _locate(name: str, folder: Path, place: str) -> str:
    files = _files(name, folder)
    if not files:
        raise ValueError(f"{place}: there is no image {name}")
    if len(files) > 1 and not Path(files[0]).samefile(files[1]):
        raise ValueError(f"{place}: {name} is both here and in {folder}")
    return files[0]
