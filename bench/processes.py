"""Calls a function in a new process with empty caches, so that no measurement helps the next."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from workloads import T

CORES = len(os.sched_getaffinity(0))


class BenchmarkError(Exception):
    pass


def with_caches_in(folder: str | Path, environment: Mapping[str, str]) -> dict[str, str]:
    moved = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "ABELE_CACHE_DIR", "CUDA_CACHE_PATH")
    # Unless told otherwise, JAX keeps no cache, and Triton's is within torch.compile's.
    unset = ("JAX_COMPILATION_CACHE_DIR", "TRITON_CACHE_DIR")
    kept = {name: value for name, value in environment.items() if name not in unset}
    return kept | dict.fromkeys(moved, str(folder))


def peak_megabytes() -> float:
    """Of this process."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def call_in_new_process(python: Path, function: Callable[..., T], *arguments: object) -> T:
    """The arguments and the result travel as JSON."""
    with TemporaryDirectory(prefix="abele-bench-") as scratch:
        environment = with_caches_in(scratch, os.environ)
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
