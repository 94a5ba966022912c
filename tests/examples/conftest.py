"""Finds and runs the examples."""

import subprocess
import sys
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
def mnist(request, mnist_source):
    """Runs the example, in each language, with the given flags."""
    command = {
        "cpp": [PROGRAMS / "mnist"],
        "python": [sys.executable, mnist_source / "mnist.py"],
    }[request.param]

    def run(*flags, stderr=subprocess.PIPE):
        arguments = [str(word) for word in (*command, *flags)]
        return subprocess.run(
            arguments, stdout=subprocess.PIPE, stderr=stderr, text=True, check=False
        )

    return run
