"""Runs abele-run in a folder of the test's own."""

import subprocess
from pathlib import Path

import pytest

import abele

# The package under test is <build>/python/abele.
PROGRAM = Path(abele.__file__).parents[2] / "bin/abele-run"


@pytest.fixture
def abele_run(tmp_path, monkeypatch):
    """Asserts the exit status, and gives the standard output, or after a failure the error."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, under=()):
        command = [str(word) for word in (*under, PROGRAM, *words)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run
