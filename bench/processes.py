"""Calls a function in a new process with empty caches, so that no measurement helps the next."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from workloads import T

CORES = len(os.sched_getaffinity(0))


class BenchmarkError(Exception):
    pass


def call_in_new_process(python: Path, function: Callable[..., T], *arguments: object) -> T:
    """The arguments and the result travel as JSON."""
    with TemporaryDirectory(prefix="abele-bench-") as scratch:
        folders = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "ABELE_CACHE_DIR")
        environment = os.environ | dict.fromkeys(folders, scratch)
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)

        result = Path(scratch, "result.json")
        call = json.dumps([function.__module__, function.__name__, arguments])
        command = [str(python), __file__, call, str(result)]
        if subprocess.run(command, env=environment, stdout=sys.stderr, check=False).returncode:
            raise BenchmarkError(f"{function.__name__}{arguments} failed")
        return cast("T", json.loads(result.read_text()))


def _serve(call: str, result: str) -> None:
    module, name, arguments = json.loads(call)
    Path(result).write_text(json.dumps(getattr(import_module(module), name)(*arguments)))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
