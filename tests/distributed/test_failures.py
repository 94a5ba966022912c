"""Whatever goes wrong in one rank ends the whole job, says where, and leaves no process."""

import re
import sys

import pytest

from jobs import PROGRAMS, overlapped

FAULTY = (sys.executable, PROGRAMS / "faulty.py")
# On a busy machine, a healthy rank may start this much later than the other.
SHORT = 4
# Beyond the limit on every job: a failure that the others can see must not wait for the timeout.
LONG = 3600

JOINING = rf"rank 0 of 2 waited {SHORT} s for the others to join"
WAITING = f"{SHORT} s for rank 1 to join"
LEFT = r"rank 1 has finished its program, but replica 0 \(rank 0\) waits for it at"

# The fault and its moment: the timeout, and what the job must say.
FAULTS = {
    "raise start": (LONG, r"rank 1 on \S+ exited with status 1"),
    "raise collective": (LONG, "KeyError: 'rank 1 gives up'"),
    "raise download": (LONG, "KeyError: 'rank 1 gives up'"),
    "kill collective": (LONG, r"rank 1 on \S+ was killed by signal 9"),
    "vanish download": (LONG, "process rank 1 with PID"),
    "exit start": (SHORT, f"{JOINING}|process rank 1 with PID"),
    "exit collective": (LONG, f"{LEFT} all_reduce"),
    "exit download": (LONG, f"{LEFT} download"),
    "interrupt download": (LONG, "KeyboardInterrupt"),
    "rename never": (LONG, "is at a different download"),
    "switch never": (LONG, "is at a different all_reduce"),
    "sleep start": (SHORT, JOINING),
    "stop start": (SHORT, JOINING),
    "sleep collective": (SHORT, rf"{WAITING} all_reduce.*faulty.py:\d+"),
    "stop collective": (SHORT, f"{WAITING} all_reduce"),
    "sleep download": (SHORT, f"{WAITING} download"),
    "stop download": (SHORT, f"{WAITING} download"),
    "repeat download": (LONG, r"\(rank 1\) is at all_reduce"),
    "gather never": (LONG, r"\(rank 1\) is at all_gather"),
}
CASES = [
    *(("abele-launch", fault) for fault in FAULTS),
    *(("mpirun", fault) for fault in ("raise download", "stop collective")),
]


@pytest.fixture(scope="module")
def jobs(launch, mpirun):
    def start(case):
        launcher, fault = case
        timeout, _ = FAULTS[fault]
        command = (*FAULTY, *fault.split())
        if launcher == "mpirun":
            return mpirun("-n", 2, *command, env={"ABELE_COLLECTIVE_TIMEOUT": str(timeout)})
        return launch("--num-instances", 2, "--timeout", timeout, *command)

    return overlapped(start, CASES)


def test_job_without_a_fault_succeeds(mpirun):
    job = mpirun("-n", 2, *FAULTY, "none", "never")
    assert job.returncode == 0, job.stderr
    assert job.stdout.count("[[6.0, 9.0, 12.0], [9.0, 12.0, 15.0]]") == 2


@pytest.mark.parametrize(("launcher", "fault"), CASES)
def test_fault_ends_the_job(jobs, launcher, fault):
    job = jobs[launcher, fault].result()
    assert job.returncode != 0
    assert re.search(FAULTS[fault][1], job.stderr), job.stderr
    assert not job.stdout
