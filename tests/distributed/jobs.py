"""Starts jobs, and finds the processes that they leave behind."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import abele

# The package under test is <build>/python/abele.
BUILD = Path(abele.__file__).parents[2]
LAUNCHER = BUILD / "bin/abele-launch"
PROGRAMS = Path(__file__).with_name("programs")
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
# Only a hang should reach this, however busy the machine is.
OUTER_LIMIT = 120

# A command that tells how it was started. See `reports`.
REPORT = (sys.executable, PROGRAMS / "report.py")
AWKWARD_WORDS = [
    *(":", "", "two words", "'", '"quoted"', "$HOME", "`true`;*", "back\\slash", "new\nline", "é"),
    *("--", "-h", "--num-replicas", "5", "--mca", "btl", "self", "-x", "+", "[a,b]", ""),
]


def wait_until(condition, limit=OUTER_LIMIT):
    """Return whether the condition came true in time."""
    deadline = time.monotonic() + limit
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


class Job:
    """A running command. All that it starts inherits a mark in the environment."""

    def __init__(self, *command, env=None, **options):
        self._mark = uuid.uuid4().hex
        # Not pipes, which a process that is left behind would keep open.
        self._folder = tempfile.TemporaryDirectory()
        self._stdout, self._stderr = (Path(self._folder.name, name) for name in ("out", "err"))
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env={**os.environ, **(env or {}), "ABELE_TEST_JOB": self._mark},
                **{"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, **options},
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        # It may have overwritten its environment, as sshd does.
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    def output(self):
        """Return the standard output so far."""
        return self._stdout.read_text()

    def await_ready(self, count=1):
        """Wait until so many processes have printed "ready"."""
        wait_until(lambda: self.output().count("ready") == count or self.process.poll() is not None)
        assert self.output().count("ready") == count, self._stderr.read_text()

    def processes(self):
        """Return the command line of each of the job's living processes, by id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._mark.encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
        return found

    def finish(self, linger=0):
        """Wait for the end, and check that nothing is left `linger` seconds after it."""
        ended = wait_until(lambda: self.process.poll() is not None)
        errors = self._stderr.read_text(errors="replace")
        assert ended, f"the job hangs:\n{errors}"
        assert wait_until(lambda: not self.processes(), linger), f"left: {self.processes()}"
        return subprocess.CompletedProcess(
            self.process.args, self.process.returncode, self.output(), errors
        )


def run(*command, linger=0, **options):
    """Run a command to its end, as a Job."""
    with Job(*command, **options) as job:
        return job.finish(linger)


def overlapped(function, cases):
    """Call the function on each case, several at a time: failing jobs mostly sleep.

    Returns a finished future for each case, so that each test raises only its own failure.
    """
    with ThreadPoolExecutor(6) as pool:
        return {case: pool.submit(function, case) for case in cases}


def reports(job):
    """Return the line of JSON that each rank of a successful job printed, by rank."""
    assert job.returncode == 0, job.stderr
    return sorted(map(json.loads, job.stdout.splitlines()), key=lambda report: report["rank"])
