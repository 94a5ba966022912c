"""Several hosts, which share this machine."""

import contextlib
import json
import signal
from pathlib import Path

import numpy as np
import pytest

from abele import train
from fits import Classifier
from hosts import ADDRESSES, TwoHosts, what_is_lacking
from platforms import Host, cluster

pytestmark = pytest.mark.usefixtures("_open_mpi")

FIT = f"""
import os, sys, time
sys.path.append({str(Path(__file__).parents[1] / "training")!r})
from abele import train
from fits import Classifier

class Pause(train.Callback):
    def on_train_batch_end(self, trainer):
        if trainer.progress.step == 8 and "PAUSE" in os.environ:
            print("ready")
            time.sleep(1)

Classifier(shard_state=True).fit(Pause(), batch_size=4, max_epochs=3)
"""
MPI = {"sagemaker_mpi_enabled": "true", "sagemaker_mpi_num_of_processes_per_host": "2"}


def run_all(hosts, during=lambda _: None, **env):
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(host.start(**env)) for host in hosts]
        during(jobs)
        return [job.finish(linger=10) for job in jobs]


def assert_outcomes(hosts, results, status, outcome):
    outcomes = [
        (done.returncode, host.outcome()) for host, done in zip(hosts, results, strict=True)
    ]
    assert outcomes == [(status, outcome)] * len(hosts), [done.stderr for done in results]


def assert_as_one_process(host):
    alone = Classifier(shard_state=True).fit(batch_size=4, max_epochs=3, replicas=2)
    saved = train.read_checkpoint(host.base / "checkpoints/resume.ckpt")
    np.testing.assert_equal(saved.arrays, alone.arrays())


def test_each_rank_gets_its_own_hosts_variables(tmp_path):
    hosts = [host.give(**MPI, sagemaker_mpi_num_processes="3") for host in cluster(tmp_path)]
    assert_outcomes(hosts, run_all(hosts, MASTER_PORT="1234"), 0, ["success"])
    for rank, (host, local_rank) in enumerate([(hosts[0], "0"), (hosts[0], "1"), (hosts[1], "0")]):
        env = host.report(rank)["env"]
        assert (env["SM_CURRENT_HOST"], env["LOCAL_RANK"], env["WORLD_SIZE"]) == (
            host.base.name,
            local_rank,
            "3",
        )
        assert (env["MASTER_ADDR"], env["MASTER_PORT"], env["NCCL_SOCKET_IFNAME"]) == (
            "127.0.0.1",
            "1234",
            "eth0",
        )
        assert json.loads(env["SM_TRAINING_ENV"])["is_master"] == (rank < 2)


def test_mpirun_gets_the_custom_options(host):
    host.give(
        **MPI,
        sagemaker_mpi_custom_mpi_options="-x 'EXTRA=a b' -x NCCL_DEBUG=INFO",
        sagemaker_container_log_level="10",
    )
    assert "mpirun -n 2 " in host.train().stderr
    assert host.report(1)["env"]["EXTRA"] == "a b"
    assert host.report(1)["env"]["NCCL_DEBUG"] == "INFO"


def test_a_job_whose_ranks_never_start_has_failed(host):
    failure = host.give(**MPI, sagemaker_mpi_custom_mpi_options="--version").failure()
    assert failure.startswith("Framework Error: no rank was started")


def test_only_the_groups_that_take_part_run_together(tmp_path):
    hosts = cluster(tmp_path, 3)
    names = [host.base.name for host in hosts]
    groups = [
        {"instance_group_name": "data", "hosts": names[:1]},
        {"instance_group_name": "dnn", "hosts": names[1:]},
    ]
    for host, group in zip(hosts, ("data", "dnn", "dnn"), strict=True):
        resources = {
            "current_host": host.base.name,
            "hosts": names,
            "instance_groups": groups,
            "current_group_name": group,
        }
        host.give(sagemaker_distribution_instance_groups='["dnn"]').configure(
            "resourceconfig", resources
        )
    assert_outcomes(hosts, run_all(hosts), 0, ["success"])
    assert json.loads(hosts[0].report()["env"]["SM_TRAINING_ENV"])["master_hostname"] == names[1]
    places = [host.report(rank)["env"] for host, rank in zip(hosts, (0, 0, 1), strict=True)]
    assert [(env["WORLD_SIZE"], env["SM_IS_HETERO"]) for env in places] == [
        ("1", "true"),
        ("2", "true"),
        ("2", "true"),
    ]


@pytest.mark.parametrize("signalled", [(0, 1), (1,)])
def test_sigterm_and_resume_equal_one_unbroken_process(tmp_path, signalled):
    def terminate(jobs):
        jobs[0].await_ready(2)
        for host in signalled:
            jobs[host].process.send_signal(signal.SIGTERM)

    hosts = [host.give(text=FIT) for host in cluster(tmp_path)]
    assert_outcomes(hosts, run_all(hosts, terminate, PAUSE="1"), 143, [])
    assert train.read_checkpoint(hosts[0].base / "checkpoints/resume.ckpt").progress.step == 8
    assert_outcomes(hosts, run_all(hosts), 0, ["success"])
    assert_as_one_process(hosts[0])


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_dies_ends_the_job(tmp_path, rank):
    text = f"if [ $RANK = {rank} ]; then sleep 0.5; echo broken >&2; exit 5; fi; sleep 100"
    hosts = [host.give("train.sh", text) for host in cluster(tmp_path)]
    assert_outcomes(hosts, run_all(hosts), 1, ["failure"])
    failures = [(host.base / "output/failure").read_text() for host in hosts]
    assert 'ExitCode 5\nErrorMessage "broken"' in failures[rank]
    assert "another" in failures[1 - rank]


def test_two_hosts_with_networks_of_their_own(tmp_path):
    if lack := what_is_lacking():
        pytest.skip(lack)
    with contextlib.ExitStack() as cleanup:
        network = TwoHosts(tmp_path, cleanup, starts_sshd=False)
        hosts = [
            Host(tmp_path / name, name, list(ADDRESSES), network_interface_name="cable")
            for name in ADDRESSES
        ]
        env = {**network.settings(), "ABELE_JOB_ADDRESSES": ""}
        jobs = [
            cleanup.enter_context(host.give(text=FIT).start(*network.enter(host.base.name), **env))
            for host in hosts
        ]
        assert_outcomes(hosts, [job.finish(linger=10) for job in jobs], 0, ["success"])
        assert network.bytes_from_far() > 10_000
    assert_as_one_process(hosts[0])
