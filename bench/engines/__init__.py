"""A module for each library, imported only by the process that times it.

Each has VERSION, and for each of its engines a function from a Workload to a Step.
"""

import sys
from pathlib import Path
from typing import NamedTuple


class Engine(NamedTuple):
    module: str
    builder: str
    check: str | None = None
    """A function that raises if, judged after the first step, the engine was not at its best."""


SUBJECT = "abele"
ENGINES = {
    SUBJECT: Engine("engines.with_abele", "build"),
    "torch-eager": Engine("engines.with_torch", "build_eager"),
    "torch-compile": Engine("engines.with_torch", "build_compiled", "require_vector_code"),
    "jax": Engine("engines.with_jax", "build"),
}


def interpreter(engine: str, peers: Path) -> Path:
    return Path(sys.executable) if engine == SUBJECT else peers / "bin" / "python"
