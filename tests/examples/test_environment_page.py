"""The manual lists each environment variable that the product names."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_variable_is_listed():
    sources = [
        path.read_text()
        for folder in ("autodiff", "frontend", "ir", "passes", "runtime")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".cpp", ".h", ".py")
    ]
    name = r"(?:ABELE|OMPI|POPDIST|POPXL|XDG)_\w+"
    in_sources = set(re.findall(f'"({name})"', "".join(sources)))
    assert in_sources == set(re.findall(f"`({name})`", (ROOT / "docs/environment.md").read_text()))
