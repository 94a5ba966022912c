"""The commands that pip installs. Each becomes a program that lies inside the package `abele`.

They must not import that package: its libgomp may bind the process to one core as it loads, and
the program would inherit the binding.
"""

import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and so would the program and its children.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).parents[1] / "abele" / "bin" / name
    os.execv(program, [str(program), *sys.argv[1:]])


def job() -> NoReturn:
    """Run a job's Python programs in the environment that has Abele, active or not."""
    os.environ.setdefault("ABELE_JOB_PYTHON", sys.executable)
    _become("abele-job")


launch = partial(_become, "abele-launch")
opt = partial(_become, "abele-opt")
run = partial(_become, "abele-run")
