"""Fixtures for the tests of training jobs."""

import shutil

import pytest

from jobs import BUILD
from platforms import Host


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "ml")


@pytest.fixture(scope="session")
def _open_mpi():
    if not (BUILD / "lib/libabele_mpi.so").exists() or not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed, or was not when Abele was built")
