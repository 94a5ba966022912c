"""Jobs that span two hosts."""

import contextlib
import os
import signal
import sys

import numpy as np
import pytest

from hosts import TwoHosts, what_is_lacking
from jobs import AWKWARD_WORDS, OUTER_LIMIT, PROGRAMS, REPORT, reports, wait_until


@pytest.fixture(scope="module")
def hosts(_open_mpi, tmp_path_factory):
    if reason := what_is_lacking():
        pytest.skip(reason)
    with contextlib.ExitStack() as cleanup:
        yield TwoHosts(tmp_path_factory.mktemp("hosts"), cleanup)


def test_arguments_and_environment_arrive_unchanged(hosts):
    env = {"ABELE_TEXT": " ".join(AWKWARD_WORDS), "PYTHONPATH": "/a b", "PATH": os.environ["PATH"]}
    seen = reports(hosts.launch("--num-instances", 3, *REPORT, *AWKWARD_WORDS, env=env))
    assert [report["host"] for report in seen] == ["near", "near", "far"]
    assert [report["env"]["POPDIST_LOCAL_INSTANCE_INDEX"] for report in seen] == ["0", "1", "0"]
    assert [report["env"]["POPDIST_REPLICA_INDEX_OFFSET"] for report in seen] == ["0", "1", "2"]
    for report in seen:
        assert report["arguments"] == AWKWARD_WORDS
        assert env.items() <= report["env"].items()


def test_two_hosts_train_like_one_process(hosts, launch):
    training = ("--num-replicas", 4, sys.executable, PROGRAMS / "regression.py")
    (alone,) = reports(launch(*training))
    assert alone["losses"][-1] < alone["losses"][0] / 2

    before = hosts.bytes_from_far()
    near, far = reports(hosts.launch(*training))
    assert hosts.bytes_from_far() - before > alone["gradient_bytes"]
    assert near["losses"] == far["losses"]
    np.testing.assert_allclose(near["losses"], alone["losses"], rtol=1e-5)


def test_far_failure_ends_the_job(hosts):
    job = hosts.launch("sh", "-c", "[ $(uname -n) = far ] && kill -KILL $$; sleep 600")
    assert job.returncode == 137
    assert "rank 1 on far was killed" in job.stderr


def test_killed_launcher_leaves_nothing_on_the_far_host(hosts):
    with hosts.start("sh", "-c", "setsid sleep 600 & echo ready; sleep 600") as job:
        job.await_ready(2)
        job.process.send_signal(signal.SIGKILL)
        job.finish(linger=60)


def test_job_ends_though_the_far_host_is_cut_off(hosts, tmp_path):
    cut = tmp_path / "cut"
    script = 'echo ready; until [ -e "$0" ]; do sleep 0.05; done; exit 5'
    with hosts.start("sh", "-c", script, cut) as job:
        job.await_ready(2)
        with hosts.cable_cut():
            cut.touch()
            assert wait_until(lambda: job.process.poll() is not None)
        # Only now can the far host learn that the job is over.
        ended = job.finish(linger=OUTER_LIMIT)
    assert ended.returncode != 0
    assert "rank 0 on near exited with status 5" in ended.stderr
    assert "a host may be out of reach" in ended.stderr
