"""How a process learns its place in a job, and that a job of one needs no MPI."""

import re
import shutil
import sys

import pytest

import abele
import popdist
from jobs import BUILD, PROGRAMS, reports, run

NAMES = {
    "total": "POPDIST_NUM_TOTAL_REPLICAS",
    "local": "POPDIST_NUM_LOCAL_REPLICAS",
    "offset": "POPDIST_REPLICA_INDEX_OFFSET",
    "ranks": "OMPI_COMM_WORLD_SIZE",
    "rank": "OMPI_COMM_WORLD_RANK",
}


def variables(settings):
    return {NAMES[name]: text for name, text in re.findall(r"(\w+)=(\S*)", settings)}


@pytest.fixture
def export(monkeypatch):
    def set_all(settings):
        for name, text in variables(settings).items():
            monkeypatch.setenv(name, text)

    return set_all


@pytest.mark.parametrize(
    ("settings", "total", "local", "offset"),
    [
        ("", 1, 1, 0),
        ("total= ranks=", 1, 1, 0),
        ("total=4", 4, 4, 0),
        ("local=3", 3, 3, 0),
        ("total=6 local=2 offset=4", 6, 2, 4),
        ("ranks=3 rank=2", 3, 1, 2),
        ("ranks=3 rank=1 total=12", 12, 4, 4),
        ("ranks=3 rank=2 local=2", 6, 2, 4),
        ("ranks=2 rank=1 total=8 local=4 offset=4", 8, 4, 4),
    ],
)
def test_place_follows_from_the_environment(export, settings, total, local, offset):
    export(settings)
    ir = abele.Ir(replication="popdist")
    assert (ir.replication_factor, ir.instance_replication_factor) == (total, local)
    assert (popdist.getNumTotalReplicas(), popdist.getNumLocalReplicas()) == (total, local)
    assert popdist.getReplicaIndexOffset() == offset
    assert popdist.getInstanceIndex() == offset // local
    assert popdist.getNumInstances() == total // local
    assert popdist.isPopdistEnvSet() == (total > 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("total=2x", "POPDIST_NUM_TOTAL_REPLICAS must be a whole number .* but is '2x'"),
        ("local=0", "POPDIST_NUM_LOCAL_REPLICAS must be a whole number from 1"),
        ("offset=-1", "POPDIST_REPLICA_INDEX_OFFSET must be a whole number from 0"),
        ("total=99999999999999999999", "must be a whole number"),
        ("total=4 local=2", "POPDIST_REPLICA_INDEX_OFFSET does not say which"),
        ("total=4 local=3 offset=0", "POPDIST.*4 replicas cannot be divided"),
        ("total=4 local=2 offset=1", "POPDIST.*starts at 1"),
        ("ranks=2", "OMPI_COMM_WORLD_RANK must be set"),
        ("ranks=2 rank=2", "OMPI_COMM_WORLD_RANK must be set and below"),
        ("ranks=2 rank=0 total=3", "cannot be divided among the 2 processes"),
        ("ranks=2 rank=0 total=4 local=4", "4 replicas in 2 processes are 2 each"),
        ("ranks=2 rank=1 total=4 offset=0", "replicas of rank 1 start at 2"),
    ],
)
def test_faulty_environment(export, settings, message):
    export(settings)
    for ask in (lambda: abele.Ir(replication="popdist"), popdist.getInstanceIndex):
        with pytest.raises(ValueError, match=message):
            ask()


def test_popdist_under_both_launchers(launch, mpirun):
    place = (sys.executable, PROGRAMS / "place.py")
    launched = launch("--num-replicas", 6, "--num-instances", 2, "--ipus-per-replica", 4, *place)
    plain = mpirun("-n", 2, *place, env=variables("total=6"))
    for job, ipus in [(launched, 4), (plain, 1)]:
        assert reports(job) == [
            {"rank": rank, "on_host": rank, "offset": 3 * rank, "ipus": ipus, "maps_mpi": True}
            for rank in range(2)
        ]


def test_several_processes_need_a_launcher(export):
    export("total=2 local=1 offset=1")
    with pytest.raises(RuntimeError, match=r"rank 1 of 2, but .* not started by abele-launch"):
        abele.Session(abele.Ir(replication="popdist"))


def test_replicas_of_one_process_map_no_mpi():
    (report,) = reports(run(sys.executable, PROGRAMS / "place.py", env=variables("total=4")))
    assert not report["maps_mpi"]


def test_missing_plugin(tmp_path):
    shutil.copy(BUILD / "lib/libabele_runtime.so", tmp_path)
    env = {"LD_LIBRARY_PATH": str(tmp_path), **variables("ranks=2 rank=0")}
    job = run(sys.executable, PROGRAMS / "place.py", env=env)
    assert (
        f"RuntimeError: this program needs the MPI plug-in: {tmp_path}/libabele_mpi" in job.stderr
    )
