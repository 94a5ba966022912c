"""Runs a collective, and prints its place in the job and whether that took MPI."""

import json
import sys
from pathlib import Path

import abele
import popdist
from abele import ops

ir = abele.Ir(replication="popdist")
with ir.main_graph:
    count = abele.variable(1)
    ops.collectives.replicated_all_reduce_(count)
with abele.Session(ir) as session:
    session.run()
assert session.get_tensor_data(count) == popdist.getNumTotalReplicas()

report = {
    "rank": popdist.getInstanceIndex(),
    "on_host": popdist.getLocalInstanceIndex(),
    "offset": popdist.getReplicaIndexOffset(),
    "ipus": popdist.getNumIpusPerReplica(),
    "maps_mpi": "libmpi" in Path("/proc/self/maps").read_text(),
}
sys.stdout.write(json.dumps(report) + "\n")
