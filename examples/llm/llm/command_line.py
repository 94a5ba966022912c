"""Fills a dataclass of options from a JSON or YAML file, and from flags, which win."""

import argparse
import math
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import yaml

from common.files import read_json, read_text, without_repeats


def parse(words: list[str], commands: Mapping[str, type]) -> Any:
    """Return the options of the command that the first word names."""
    parser = argparse.ArgumentParser(description="Fine-tunes, merges and runs language models.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, options in commands.items():
        own = subparsers.add_parser(
            name, help=options.__doc__, description=options.__doc__, allow_abbrev=False
        )
        own.add_argument("file", nargs="?", type=Path, help="a JSON or YAML file of options")
        own.add_argument("--config", type=Path, metavar="FILE", help="the same")
        for field in fields(options):
            _add_flag(own, field)

    flags = vars(parser.parse_args(words))
    options, files = commands[flags.pop("command")], [flags.pop("file"), flags.pop("config")]
    values: dict[str, Any] = {}
    for path in filter(None, files):
        values |= _converted(options, _read_options(path), f"{path}: ")
    values |= _converted(options, flags, "--")
    for field in fields(options):
        if field.default is MISSING and field.name not in values:
            raise ValueError(f"--{field.name} must be given")
    return options(**values)


def _names_of(field: Field[Any]) -> list[str]:
    return [field.name, *field.metadata.get("aliases", ())]


def _add_flag(parser: argparse.ArgumentParser, field: Field[Any]) -> None:
    names = _names_of(field)
    spellings = dict.fromkeys(f"--{n}" for name in names for n in (name.replace("_", "-"), name))
    text = field.metadata.get("text", argparse.SUPPRESS)
    if text != argparse.SUPPRESS and field.default not in (MISSING, None, ()):
        text += f" ({field.default})"
    kinds = _kinds_in(field.type)
    form = "|".join(
        kind if isinstance(kind, str) else "X" for kind in kinds if kind is not NoneType
    )
    # A training job gives each switch a value.
    switch: dict[str, Any] = {"nargs": "?", "const": "true"} if bool in kinds else {}
    parser.add_argument(
        *spellings,
        dest=field.name,
        default=argparse.SUPPRESS,
        help=text,
        metavar="BOOL" if switch else form,
        **switch,
    )


class _Loader(yaml.BaseLoader):
    """Leaves each value as text. YAML's own rules would make False of `no`, and text of 3e-4."""

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        text = super().construct_scalar(node)
        return None if node.style is None and text in ("null", "~", "") else text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        super().construct_mapping(node, deep)
        return without_repeats(self.construct_pairs(node, deep))


def _read_options(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in (".yaml", ".yml"):
        return read_json(path)
    text = read_text(path)
    try:
        values = yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise ValueError(f"{path}: expected names with their values")
    return {str(key): value for key, value in (values or {}).items()}


def _converted(options: type, given: Mapping[str, Any], origin: str) -> dict[str, Any]:
    known = {name: field for field in fields(options) for name in _names_of(field)}
    values = {}
    for key, value in given.items():
        field = known.get(key.replace("-", "_"))
        if field is None:
            raise ValueError(f"{origin}{key} is not an option of this command")
        if field.name in values:
            raise ValueError(f"{origin}{field.name} is given twice")
        try:
            values[field.name] = _value_for(field, value)
        except ValueError as error:
            raise ValueError(f"{origin}{key} cannot be {value!r}: {error}") from None
    return values


def _kinds_in(annotation: Any) -> list[Any]:
    """The classes and the literal texts that a type allows."""
    if get_origin(annotation) in (Union, UnionType, Literal):
        return [kind for part in get_args(annotation) for kind in _kinds_in(part)]
    return [get_origin(annotation) or annotation]


def _value_for(field: Field[Any], value: Any) -> Any:
    kinds = _kinds_in(field.type)
    # A training job turns null into empty text.
    if NoneType in kinds and (value is None or (value in ("", "null") and str not in kinds)):
        return None
    if isinstance(kinds[0], str):
        if value not in kinds:
            raise ValueError(
                f"it takes {', '.join(kind for kind in kinds if kind is not NoneType)}"
            )
        return value
    result = _as(kinds[0], value)
    least = field.metadata.get("least")
    if least is not None and result < least:
        raise ValueError(f"it must be at least {least}")
    if (above := field.metadata.get("above")) is not None and result <= above:
        raise ValueError(f"it must be above {above}")
    if field.metadata.get("is_fixed") and result != field.default:
        raise ValueError(f"only {field.default} is supported")
    return result


def _as(kind: type, value: Any) -> Any:
    if kind is bool:
        if str(value).lower() not in ("true", "false", "1", "0"):
            raise ValueError("it takes true or false")
        return str(value).lower() in ("true", "1")
    if kind in (int, float):
        return _as_number(kind, value)
    if kind is tuple:
        parts = value.strip("[]").split(",") if isinstance(value, str) else value
        if not isinstance(parts, list) or not all(isinstance(part, str) for part in parts):
            raise ValueError("it takes a list of names")
        return tuple(filter(None, (part.strip(" '\"") for part in parts)))
    if kind is not object and not isinstance(value, str):
        raise ValueError("it takes text")
    return Path(value) if kind is Path else value


def _as_number(kind: type, value: Any) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not (number.is_integer() and number < 2**31)):
        raise ValueError(
            "it takes a whole number below 2**31" if kind is int else "it takes a number"
        )
    return int(number) if kind is int else number
