"""Data files: a JSON object on each line, or one array of them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common.files import read_text, without_repeats

_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Record:
    """`place` is its file and line. It has a source for each turn, and as many targets or none."""

    place: str
    sources: list[str]
    targets: list[str]
    is_dialogue: bool = False


def read_records(path: Path, *, needs_targets: bool) -> list[Record]:
    records = [_record(place, value, needs_targets) for place, value in _Scanner(path)]
    if not records:
        raise ValueError(f"{path}: there is no record")
    return records


def check_text(place: str, text: str) -> str:
    if _SURROGATE.search(text):
        raise ValueError(f"{place}: the text is not valid Unicode")
    return text


def _record(place: str, fields: Any, needs_targets: bool) -> Record:
    if not isinstance(fields, dict):
        raise ValueError(f"{place}: a record must be an object with 'src' and 'tgt'")
    sources = _turns(place, fields, "src")
    is_dialogue = isinstance(fields["src"], list)
    if not needs_targets and len(sources) == 1:
        return Record(place, sources, [], is_dialogue)
    targets = _turns(place, fields, "tgt")
    # The answer that is to be predicted may be left out.
    if len(targets) != len(sources) and (needs_targets or len(targets) != len(sources) - 1):
        raise ValueError(f"{place}: 'src' has {len(sources)} turns, but 'tgt' has {len(targets)}")
    return Record(place, sources, targets, is_dialogue)


def _turns(place: str, fields: dict[str, Any], key: str) -> list[str]:
    if key not in fields:
        raise ValueError(f"{place}: the record has no {key!r}")
    turns = fields[key] if isinstance(fields[key], list) else [fields[key]]
    if not turns or not all(isinstance(turn, str) for turn in turns):
        raise ValueError(
            f"{place}: {key!r} must be text or a list of texts, not {fields[key]!r:.60}"
        )
    return [check_text(place, turn) for turn in turns]


class _Scanner:
    """Gives each value of a file with the place where it starts."""

    def __init__(self, path: Path) -> None:
        self._path, self._text = path, read_text(path)
        self._position, self._line = 0, 1
        self._decoder = json.JSONDecoder(object_pairs_hook=without_repeats)
        self._move_to(0)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        if not self._accept("["):
            while self._position < len(self._text):
                yield self._value()
            return
        while not self._accept("]"):
            yield self._value()
            if not self._accept(",") and not self._text.startswith("]", self._position):
                raise ValueError(f"{self._place()}: expected ',' or ']'")
        if self._position < len(self._text):
            raise ValueError(f"{self._place()}: there is more after the array")

    def _place(self) -> str:
        return f"{self._path}:{self._line}"

    def _move_to(self, position: int) -> None:
        space = _SPACE.match(self._text, position)
        end = space.end() if space else position
        self._line += self._text.count("\n", self._position, end)
        self._position = end

    def _accept(self, sign: str) -> bool:
        is_there = self._text.startswith(sign, self._position)
        self._move_to(self._position + is_there)
        return is_there

    def _value(self) -> tuple[str, Any]:
        place = self._place()
        try:
            value, end = self._decoder.raw_decode(self._text, self._position)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{place}: the record is not JSON: {error}") from None
        self._move_to(end)
        return place, value
