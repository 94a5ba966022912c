"""A CSV of images and captions, as people save it."""

import csv
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from clip.images import Source
from common.files import read_text

_SEPARATORS = "\t,;"


class Pair(NamedTuple):
    image: Source
    caption: str


class _Header(NamedTuple):
    lines_up_to_it: int
    separator: str
    width: int
    columns: list[int]


def read_pairs(path: Path, keys: tuple[str, str], separator: str | None = None) -> list[Pair]:
    """`keys` name the columns of the images and of the captions."""
    lines = [line + "\n" for line in read_text(path).split("\n")]
    header = _find_header(path, lines, keys, _separators(separator))
    pairs = []
    for place, cells in _rows(path, lines, header):
        filled = _without_empty_end(cells)
        if not filled:
            continue
        if len(filled) > header.width:
            counts = f"{len(filled)} cells, but the header has {header.width}"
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


def _without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)]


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
            cells = _without_empty_end(_loose_cells(line, separator))
            names = [cell.strip().casefold() for cell in cells]
            if not all(key in names for key in wanted):
                continue
            if twice := [key for key in wanted if names.count(key) > 1]:
                raise ValueError(f"{path}:{number}: two columns are called {twice[0]!r}")
            found.append(_Header(number, separator, len(names), [*map(names.index, wanted)]))
        if len(found) > 1:
            either = " or ".join(repr(header.separator) for header in found)
            raise ValueError(f"{path}:{number}: {either} may part the cells; see --csv-separator")
        if found:
            return found[0]
    advice = "see --csv-img-key, --csv-caption-key and --csv-separator"
    raise ValueError(f"{path} has no header with {keys[0]!r} and {keys[1]!r}; {advice}")


def _rows(path: Path, lines: list[str], header: _Header) -> Iterator[tuple[str, list[str]]]:
    """Each with the place of its first line."""
    start = header.lines_up_to_it
    while start < len(lines):
        place = f"{path}:{start + 1}"
        rest = (lines[i] for i in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=header.separator, skipinitialspace=True, strict=True)
        try:
            cells, taken = next(reader), reader.line_num
        except csv.Error as error:
            if header.separator != "\t":
                raise ValueError(f"{place}: its quotes do not pair up: {error}") from None
            # With tabs, many writers leave quotation marks as they are.
            cells, taken = lines[start].split("\t"), 1
        for i in range(start + 1, start + taken):
            if _is_like_a_row(lines[i], header, path.parent):
                raise ValueError(f"{place}: a quote opens here and takes in line {i + 1}")
        yield place, cells
        start += taken


def _is_like_a_row(line: str, header: _Header, folder: Path) -> bool:
    cells, column = _loose_cells(line, header.separator), header.columns[0]
    # The last line of a quoted caption has the later cells of its own row.
    is_continued = header.columns[1] < column and line.count('"') % 2 == 1
    return column < len(cells) and not is_continued and bool(_files(cells[column].strip(), folder))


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
