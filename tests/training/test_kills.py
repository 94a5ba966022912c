"""Killed at any moment of a save, a run leaves a checkpoint that loads whole."""

import os
import subprocess
import sys
from pathlib import Path

# A process of its own, which has no threads yet and so can fork.
SCRIPT = Path(__file__).with_name("kill_often.py")


def test_a_hundred_kills():
    Path("kept").mkdir()
    single = {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, SCRIPT],
        env=os.environ | single,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) >= 10, "too few kills fell in a save to show anything"
