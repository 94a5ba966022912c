"""abele-launch, with commands that know nothing of Abele."""

import os
import signal

import pytest

from jobs import AWKWARD_WORDS, LAUNCHER, REPORT, Job, overlapped, reports, run

# It resists SIGTERM, and starts a process outside its group.
STUBBORN = ("sh", "-c", "trap '' TERM; setsid sleep 600 & echo ready; sleep 600")


def test_every_rank_learns_its_place(launch):
    flags = "--num-replicas 12 --num-instances=4 --ipus-per-replica 2 --timeout 7.5"
    seen = reports(launch(*flags.split(), *REPORT))
    assert len(seen) == 4
    for rank, report in enumerate(seen):
        assert {name: text for name, text in report["env"].items() if "POPDIST" in name} == {
            "POPDIST_NUM_TOTAL_REPLICAS": "12",
            "POPDIST_NUM_LOCAL_REPLICAS": "3",
            "POPDIST_REPLICA_INDEX_OFFSET": str(3 * rank),
            "POPDIST_NUM_IPUS_PER_REPLICA": "2",
            "POPDIST_LOCAL_INSTANCE_INDEX": str(rank),
        }
        assert report["env"]["ABELE_COLLECTIVE_TIMEOUT"] == "7.5"


@pytest.mark.parametrize("instances", [1, 2])
def test_command_runs_as_if_typed(launch, instances):
    job = launch(
        "--num-instances", instances, *REPORT, *AWKWARD_WORDS, env={"ABELE_COLLECTIVE_TIMEOUT": "9"}
    )
    seen = reports(job)
    assert len(seen) == instances
    for report in seen:
        assert report["arguments"] == AWKWARD_WORDS
        assert report["cores"] == sorted(os.sched_getaffinity(0))
        assert report["env"]["PATH"] == os.environ["PATH"]
        assert report["env"]["ABELE_COLLECTIVE_TIMEOUT"] == "9"


@pytest.mark.usefixtures("launch")
def test_poprun_takes_its_flags():
    ignored = "--vipu-partition p --update-partition yes --remove-partition=no --print-topology no"
    job = run(
        LAUNCHER.with_name("poprun"),
        *f"-vv --num-instances 2 --host localhost {ignored} --mpi-global-args=".split(),
        "--mpi-local-args=-x USERS_A=1 -x 'USERS_B=a b'",
        *("--mpi-global-args", "-x USERS_C=3", "--"),
        *REPORT,
    )
    seen = [[report["env"][f"USERS_{name}"] for name in "ABC"] for report in reports(job)]
    assert seen == [["1", "a b", "3"]] * 2
    assert "mpirun -n 2 --host localhost:2" in job.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--num-replicas 2", "there is no command"),
        ("--num-replicas 3 --num-instances 2 true", "3 replicas cannot be divided among 2"),
        ("--num-replicas 2000 true", "at most 1024 replicas"),
        ("--num-instances 0 true", "'0' is not a whole number from 1"),
        ("--num-replicas 0x2 true", "'0x2' is not a whole number"),
        ("--timeout nan true", "'nan' is not a positive number"),
        ("--timeout= true", "--timeout"),
        ("--hosts localhost,localhost --num-instances 1 true", "2 hosts need"),
        ("--hosts localhost:2 true", "'localhost:2' is not the name"),
        ("--only-output-from-instance 1 true", "there is no instance 1"),
        ("--replicas 2 true", "--replicas"),
    ],
)
def test_mistaken_flags(words, message):
    job = run(LAUNCHER, *words.split())
    assert job.returncode == 2
    assert message in job.stderr


def test_one_instance_needs_no_mpirun(tmp_path):
    (report,) = reports(run(LAUNCHER, "--num-replicas", 3, *REPORT, env={"PATH": str(tmp_path)}))
    assert report["env"]["POPDIST_NUM_LOCAL_REPLICAS"] == "3"


def test_missing_mpirun(tmp_path):
    job = run(LAUNCHER, "--num-instances", 2, *REPORT, env={"PATH": str(tmp_path)})
    assert job.returncode == 127
    assert "cannot run 'mpirun'" in job.stderr
    assert "need Open MPI" in job.stderr


@pytest.mark.parametrize("instances", [1, 2])
def test_missing_command(launch, instances):
    job = launch("--num-instances", instances, "no-such-command")
    assert job.returncode == 127
    assert "cannot run 'no-such-command'" in job.stderr


@pytest.mark.parametrize(
    ("act", "status", "message"),
    [("exit 7", 7, "exited with status 7"), ("kill -KILL $$", 137, "was killed by signal 9")],
)
def test_one_failure_ends_the_job(launch, act, status, message):
    script = f"setsid sleep 600 & [ $POPDIST_LOCAL_INSTANCE_INDEX = 2 ] && {act}; sleep 600"
    job = launch("--num-instances", 3, "sh", "-c", script)
    assert job.returncode == status
    assert f"rank 2 on {os.uname().nodename} {message}" in job.stderr
    assert job.stderr.count("abele-launch: rank") == 1


@pytest.mark.parametrize("status", [0, 3])
def test_hidden_instance_shows_only_why_it_failed(launch, status):
    script = f"""rank=$POPDIST_LOCAL_INSTANCE_INDEX; echo out $rank; echo error $rank >&2
                 [ $rank = 1 ] || {{ sleep 0.2; exit {status}; }}"""
    job = launch("--num-instances", 2, "--only-output-from-instance", 1, "sh", "-c", script)
    assert job.returncode == status
    assert job.stdout == "out 1\n"
    assert "error 1" in job.stderr
    assert ("error 0" in job.stderr) == (status != 0)


@pytest.mark.parametrize("instances", [1, 2])
def test_first_rank_reads_the_input(launch, instances, tmp_path):
    (tmp_path / "input").write_text("text\n")
    with (tmp_path / "input").open() as stdin:
        assert launch("--num-instances", instances, "cat", stdin=stdin).stdout == "text\n"


def test_spares_a_child_that_it_did_not_start(tmp_path):
    late = tmp_path / "late"
    script = f'(sleep 0.3; touch "{late}") & exec "{LAUNCHER}" true'
    assert run("sh", "-c", script, linger=60).returncode == 0
    assert late.exists()


INTERRUPTIONS = [
    (instances, number, send)
    for instances in (1, 2)
    for number, send in [
        (signal.SIGINT, os.kill),
        (signal.SIGTERM, os.kill),
        (signal.SIGKILL, os.kill),
        (signal.SIGTERM, os.killpg),
    ]
]


def interrupt(case):
    instances, number, send = case
    # A shell makes its background jobs ignore SIGINT, and these tests may be one.
    command = ("env", "--default-signal", LAUNCHER, "--num-instances", instances, *STUBBORN)
    with Job(*command, start_new_session=True) as job:
        job.await_ready(instances)
        send(job.process.pid, number)
        return job.finish(linger=60 if number == signal.SIGKILL else 0)


@pytest.fixture(scope="module")
def interrupted(_open_mpi):
    return overlapped(interrupt, INTERRUPTIONS)


@pytest.mark.parametrize(
    "case", INTERRUPTIONS, ids=lambda case: f"{case[0]}-{case[1].name}-{case[2].__name__}"
)
def test_interrupted_launcher_leaves_nothing(interrupted, case):
    number = case[1]
    status = -number if number == signal.SIGKILL else 128 + number
    assert interrupted[case].result().returncode == status


@pytest.mark.usefixtures("launch")
def test_killed_mpirun_leaves_nothing(tmp_path):
    with Job(LAUNCHER, "--num-instances", 2, *STUBBORN, env={"TMPDIR": str(tmp_path)}) as job:
        job.await_ready(2)
        (mpirun,) = (pid for pid, words in job.processes().items() if words[0] == "mpirun")
        os.kill(mpirun, signal.SIGKILL)
        assert job.finish().returncode == 137


def test_command_may_catch_ctrl_c():
    script = "trap 'exit 0' INT; echo ready; while :; do sleep 0.05; done"
    keyboard, terminal = os.openpty()
    command = ("setsid", "--ctty", "env", "--default-signal", LAUNCHER, "sh", "-c", script)
    with Job(*command, stdin=terminal) as job:
        job.await_ready()
        os.write(keyboard, b"\x03")
        assert job.finish().returncode == 0
    os.close(keyboard)
    os.close(terminal)
