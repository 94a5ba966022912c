"""Prints how it was started, briefly enough for mpirun to keep the line whole."""

import json
import os
import sys

KEPT = ("ABELE_", "POPDIST_", "PATH", "PYTHONPATH", "USERS_")
report = {
    "rank": int(os.environ.get("OMPI_COMM_WORLD_RANK", "0")),
    "host": os.uname().nodename,
    "arguments": sys.argv[1:],
    "cores": sorted(os.sched_getaffinity(0)),
    "env": {name: text for name, text in os.environ.items() if name.startswith(KEPT)},
}
sys.stdout.write(json.dumps(report) + "\n")
