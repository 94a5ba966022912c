"""Two ranks add up a variable. Rank 1 commits the fault argv[1] at the moment argv[2]."""

import os
import signal
import sys
import threading
import time

import abele
import popdist
from abele import ops

fault, moment = sys.argv[1:] if popdist.getInstanceIndex() == 1 else ("", "")


def fail():
    raise KeyError("rank 1 gives up")


def run_again():
    session.run()


def reach(now):
    if now == moment:
        {
            "raise": fail,
            "exit": sys.exit,
            "vanish": lambda: os._exit(0),
            "kill": lambda: signal.raise_signal(signal.SIGKILL),
            "sleep": lambda: time.sleep(3600),
            "stop": lambda: signal.raise_signal(signal.SIGSTOP),
            "repeat": run_again,
            "interrupt": lambda: time.sleep(3600),
        }[fault]()


ir = abele.Ir(replication="popdist")
with ir.main_graph:
    x = abele.variable(
        [[1.0, 2, 3], [4, 5, 6]],
        name="y" if fault == "rename" else "x",
        replica_grouping=ir.replica_grouping(group_size=1),
    )
    if fault == "gather":
        x += ops.sum(ops.collectives.replicated_all_gather(x))
    else:
        x += ops.collectives.replicated_all_reduce(x)

reach("start")
sessions = [abele.Session(ir, "reference") for _ in range(2)]
session = sessions[fault == "switch"]
with session:
    reach("collective")
    session.run()
    reach("download")
    if sys.argv[1] == "interrupt":
        # Only rank 0 gets here, and then waits for the other.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
print(session.get_tensor_data(x).tolist())
