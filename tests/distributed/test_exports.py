"""One export runs as any number of processes among which its replicas divide."""

import sys
from pathlib import Path

import numpy as np
import pytest

import abele
from abele import ops
from jobs import BUILD

ABELE_RUN = BUILD / "bin/abele-run"
X = np.arange(32, dtype=np.float32).reshape(4, 8)


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Four replicas add their inputs to a variable that is sharded among them."""
    monkeypatch.chdir(tmp_path)
    ir = abele.Ir(replication=4)
    with ir.main_graph:
        buffer = abele.remote_buffer((2,), abele.float32)
        abele.remote_replica_sharded_variable(np.arange(8.0), buffer, name="total")
        x = ops.host_load(abele.h2d_stream((8,), abele.float32, "x"))
        total = ops.collectives.replicated_all_gather(ops.remote_load(buffer, 0))
        ops.host_store(abele.d2h_stream((8,), abele.float32, "y"), total * x)
        total = total + ops.collectives.replicated_all_reduce(x)
        ops.remote_store(buffer, 0, ops.collectives.replica_sharded_slice(total))
    abele.Session(ir).save("program.abele")
    return "program.abele"


@pytest.mark.parametrize("processes", [1, 2, 4])
def test_the_replicas_are_divided(launch, path, processes):
    for rank, rows in enumerate(np.split(X, processes)):
        np.save(f"x{rank}.npy", rows.squeeze())
    flags = ["-i", "x=x{instance}.npy", "-o", "y=y{instance}.npy", "--runs", 2, "--save", "after"]
    job = launch("--num-instances", processes, ABELE_RUN, "run", path, *flags)
    assert job.returncode == 0, job.stderr
    y = np.vstack([np.load(f"y{rank}.npy") for rank in range(processes)])
    np.testing.assert_array_equal(y, (np.arange(8) + X.sum(0)) * X)
    total = abele.load("after").get_tensor_data("total")
    np.testing.assert_array_equal(total, np.arange(8) + 2 * X.sum(0))


def test_replicas_that_do_not_divide(launch, path):
    job = launch("--num-instances", 3, ABELE_RUN, "time", path)
    assert job.returncode == 1
    assert "4 replicas cannot be divided among 3 processes" in job.stderr


def test_processes_may_not_write_over_each_other(launch, path):
    np.save("x.npy", X[:2])
    job = launch("--num-instances", 2, ABELE_RUN, "run", path, "-i", "x=x.npy", "-o", "y=y.npy")
    assert job.returncode == 1
    assert "'y=y.npy' must contain {instance}" in job.stderr
    assert not Path("y.npy").exists()


def test_one_process_may_look_at_an_export_alone(launch, path):
    script = (
        "import abele, popdist\n"
        "if popdist.getInstanceIndex() == 0:\n"
        f"    print(abele.load({path!r}, attach=False).replication_factor)\n"
    )
    job = launch("--num-instances", 2, sys.executable, "-c", script)
    assert (job.returncode, job.stdout.split()[-1]) == (0, "4"), job.stderr
