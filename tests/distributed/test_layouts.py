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
