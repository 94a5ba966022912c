"""Each of the guide's programs checks its own result, in both languages."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import abele
import jobs

GUIDE = Path(__file__).parents[2] / "examples" / "guide"
NAMES = sorted(path.stem for path in GUIDE.glob("*.cpp") if path.stem != "check")
QUOTING = runpy.run_path(str(GUIDE.parents[1] / "docs" / "quote_examples.py"))
JOBS = QUOTING["JOBS"]
IN_ONE_PROCESS = [name for name in NAMES if name not in JOBS]


@pytest.mark.parametrize("name", IN_ONE_PROCESS)
def test_cpp(name):
    program = Path(abele.__file__).parents[2] / "bin" / name
    done = subprocess.run([program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


def with_marks(name):
    """The guide's own kernels are for the CPU."""
    return pytest.param(name, marks=pytest.mark.cpu_only if name in QUOTING["KERNELS"] else ())


@pytest.mark.parametrize("name", [*map(with_marks, IN_ONE_PROCESS)])
def test_python(name, monkeypatch):
    monkeypatch.syspath_prepend(GUIDE)
    runpy.run_path(str(GUIDE / f"{name}.py"), run_name="__main__")


@pytest.mark.skipif(
    not (jobs.BUILD / "lib/libabele_mpi.so").exists() or not shutil.which("mpirun"),
    reason="Open MPI is not installed, or was not when Abele was built",
)
@pytest.mark.parametrize("name", JOBS)
def test_several_processes(name, command_for):
    replicas, processes = JOBS[name]
    flags = ["--num-replicas", replicas, "--num-instances", processes]
    done = jobs.run(jobs.LAUNCHER, *flags, *command_for("guide", name))
    assert done.returncode == 0, done.stdout + done.stderr
    # Each process prints the whole variable, and has checked it.
    assert done.stdout.count("x =") == processes


def test_the_manual_quotes_each_program_as_it_is():
    page = QUOTING["PAGE"].read_text()
    assert page == QUOTING["page"](), "run docs/quote_examples.py"
    assert [name for name in NAMES if f"### {name}\n" not in page] == []
