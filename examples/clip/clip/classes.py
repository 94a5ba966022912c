"""Images in a folder for each class, and the prompts that stand for the classes."""

import re
from pathlib import Path
from typing import NamedTuple

from clip.images import Source, has_image_suffix
from common.files import read_json_value, read_text

_TEMPLATES = ["a photo of a {}.", "a picture of a {}.", "a {}."]


class Classes(NamedTuple):
    images: list[Source]
    labels: list[int]
    # As many for each class.
    prompts: list[list[str]]


def read_classes(root: Path, names_file: Path | None, templates_file: Path | None) -> Classes:
    folders = sorted(path for path in root.iterdir() if path.is_dir() and not _is_hidden(path))
    if all(folder.name.isdecimal() for folder in folders):
        folders.sort(key=lambda folder: int(folder.name))
    labelled = [
        (Source(str(path), str(folder)), label)
        for label, folder in enumerate(folders)
        for path in sorted(folder.rglob("*"))
        if has_image_suffix(path) and not _is_hidden(path)
    ]
    if not labelled:
        raise ValueError(f"{root} has no folders with images in them")
    templates = _read_templates(templates_file) if templates_file else _TEMPLATES
    prompts = [
        [template.replace("{}", name) for template in templates]
        for name in _names(root, folders, names_file)
    ]
    return Classes([image for image, _ in labelled], [label for _, label in labelled], prompts)


def _is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "__MACOSX"))


def _names(root: Path, folders: list[Path], file: Path | None) -> list[str]:
    if file is None:
        if all(re.fullmatch(r"n?[0-9]+", folder.name) for folder in folders):
            raise ValueError(f"the folders in {root} are numbered; give --zeroshot-classnames")
        return [folder.name.replace("_", " ") for folder in folders]
    names = _read_list(file)
    if len(names) != len(folders):
        raise ValueError(f"{file} has {len(names)} names, but {root} has {len(folders)} folders")
    return names


def _read_templates(path: Path) -> list[str]:
    templates = _read_list(path)
    for template in templates:
        if "{}" not in template:
            raise ValueError(f"{path}: {template!r} has no {{}} for the name of the class")
    return templates


def _read_list(path: Path) -> list[str]:
    """A JSON array, or else a text on each line."""
    if path.suffix.lower() == ".json":
        entries = read_json_value(path)
    else:
        entries = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    if not (entries and isinstance(entries, list) and all(type(e) is str for e in entries)):
        raise ValueError(f"{path}: expected a list of texts")
    return entries
