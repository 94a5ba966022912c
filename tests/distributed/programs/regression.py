"""Fits a linear map on the job's replicas, each with data of its own, and prints the losses."""

import json
import sys

import numpy as np

import abele
import popdist
from abele import ops

STEPS, BATCH, WIDTH = 10, 32, 128

ir = abele.Ir(replication="popdist")
with ir.main_graph:
    inputs = abele.h2d_stream((BATCH, WIDTH), abele.float32, "inputs")
    losses = abele.d2h_stream((), abele.float32, "losses")
    weights = abele.variable(np.zeros((WIDTH, WIDTH), np.float32))
    x = ops.host_load(inputs)
    error = x @ weights - 2 * x
    ops.host_store(losses, ops.collectives.replicated_all_reduce(ops.mean(error * error), "mean"))
    weights -= 0.2 / BATCH * ops.collectives.replicated_all_reduce(x.T @ error, "mean")

shape = (STEPS, popdist.getNumTotalReplicas(), BATCH, WIDTH)
batches = np.random.default_rng(0).standard_normal(shape, np.float32)
own = batches[:, popdist.getReplicaIndexOffset() :][:, : popdist.getNumLocalReplicas()]
with abele.Session(ir) as session:
    history = [float(session.run({inputs: batch})[losses][0]) for batch in own]

report = {"losses": history, "gradient_bytes": STEPS * WIDTH * WIDTH * 4}
sys.stdout.write(json.dumps({"rank": popdist.getInstanceIndex(), **report}) + "\n")
