"""Data-parallel training equals training on one replica with the whole batch."""

import json
import sys

import numpy as np
import pytest

import data_parallel
from data_parallel import STEPS, Training

STATE = pytest.mark.parametrize("state", ["whole", "sharded"])


@pytest.fixture(scope="module")
def alone():
    results = Training(1).results()
    assert results[STEPS - 1] < 0.8 * results[0]
    return results


@STATE
@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_four_replicas_in_one_process(alone, state, device):
    results = Training(4, state == "sharded", device).results()
    np.testing.assert_allclose(results, alone, rtol=1e-5, atol=1e-6)


@STATE
def test_two_processes_of_two(alone, launch, tmp_path, state):
    words = (sys.executable, data_parallel.__file__, state, tmp_path)
    job = launch("--num-replicas", 4, "--num-instances", 2, *words)
    assert job.returncode == 0, job.stderr
    in_one_process = Training(4, state == "sharded").results()
    for rank in range(2):
        results = json.loads((tmp_path / f"{rank}.json").read_text())
        np.testing.assert_allclose(results, alone, rtol=1e-5, atol=1e-6)
        # Reductions have a fixed order, so not a bit depends on the processes.
        assert results == in_one_process


@pytest.mark.parametrize(("sharded", "share"), [(False, 1), (True, 0.25)])
def test_sharding_leaves_each_replica_a_quarter_of_the_state(sharded, share):
    def arena(optimizer):
        training = Training(4, sharded, sizes=(501, 401), optimizer=optimizer)
        return training.session.stats()["arena_bytes"]

    state = 2 * 4 * (501 * 401 + 401 + 401 * 5 + 5)
    held = arena(data_parallel.adam) - arena(lambda grad, _: grad)
    assert held / state == pytest.approx(share, abs=0.02)
