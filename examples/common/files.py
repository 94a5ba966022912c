"""Reading text files as people save them, and writing them whole or not at all."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

LINE_END = re.compile(r"\r\n|\r")


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 if it is marked so, with each line end made a newline."""
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return LINE_END.sub("\n", data.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f"{path}:{line}: this is not {error.encoding.upper()}") from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python's parsers would keep the last of equal keys, and say nothing."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} is given twice")
        fields[key] = value
    return fields


def read_json_value(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}:{error.lineno}: this is not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def read_json(path: Path) -> dict[str, Any]:
    fields = read_json_value(path)
    if not isinstance(fields, dict):
        raise ValueError(f"{path}: expected a JSON object")
    return fields


def read_json_if_any(path: Path) -> dict[str, Any]:
    return read_json(path) if path.exists() else {}


def write_text(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")
        return
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, fields: dict[str, Any]) -> None:
    write_text(path, json.dumps(fields, indent=2) + "\n")
