"""Every way to hold a variable, over generated groupings, shards, sizes and retrieval modes."""

import sys

import pytest

import layouts


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("replicas", [1, 2, 3, 4, 6, 8, 12, 16])
def test_in_one_process(replicas, device):
    layouts.check(replicas, seed=replicas, device=device)


@pytest.mark.parametrize(("replicas", "processes"), [(2, 2), (4, 2), (6, 3), (6, 2), (12, 4)])
def test_in_several_processes(launch, replicas, processes):
    words = (sys.executable, layouts.__file__, 100 + replicas, 200 + processes)
    job = launch("--num-replicas", replicas, "--num-instances", processes, *words)
    assert job.returncode == 0, job.stderr


def test_hundreds_of_replicas_in_each_process(launch):
    script = """if True:
        import abele
        ir = abele.Ir(replication="popdist")
        with ir.main_graph:
            count = abele.variable(1)
            abele.ops.collectives.replicated_all_reduce_(count)
        with abele.Session(ir) as session:
            session.run()
        assert session.get_tensor_data(count) == 512"""
    job = launch("--num-replicas", 512, "--num-instances", 2, sys.executable, "-c", script)
    assert job.returncode == 0, job.stderr
