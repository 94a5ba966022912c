"""Finds and runs the examples."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import abele

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# The package under test is <build>/python/abele.
PROGRAMS = Path(abele.__file__).parents[2] / "bin"


@pytest.fixture
def mnist_source():
    return EXAMPLES / "mnist"


@pytest.fixture(params=["cpp", "python"])
def command_for(request):
    """Gives the words that start an example, in each language."""

    def words(folder, name):
        script = EXAMPLES / folder / f"{name}.py"
        return [PROGRAMS / name] if request.param == "cpp" else [sys.executable, script]

    return words


def run(*words, stderr=subprocess.PIPE):
    arguments = [str(word) for word in words]
    return subprocess.run(arguments, stdout=subprocess.PIPE, stderr=stderr, text=True, check=False)


@pytest.fixture
def mnist(command_for):
    """Runs the example with the given flags."""
    return partial(run, *command_for("mnist", "mnist"))


@pytest.fixture
def mnist_rts(command_for):
    return partial(run, *command_for("mnist", "mnist_rts"))
