"""Fixtures for the tests that need several processes."""

import shutil
from functools import partial

import pytest

from jobs import BUILD, LAUNCHER, MPIRUN, run


@pytest.fixture(scope="session")
def _open_mpi():
    if not (BUILD / "lib/libabele_mpi.so").exists() or not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed, or was not when Abele was built")


@pytest.fixture(scope="session")
def launch(_open_mpi):
    """Runs abele-launch with the given words and `env`, and checks that it leaves no process."""
    return partial(run, LAUNCHER)


@pytest.fixture(scope="session")
def mpirun(_open_mpi):
    """The same for plain mpirun, which does not wait for the processes that it kills."""
    return partial(run, *MPIRUN, linger=10)
