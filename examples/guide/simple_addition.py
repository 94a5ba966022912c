"""Adds two streamed inputs, into new arrays and then into the caller's own."""

import numpy as np

import abele
from abele import ops

ir = abele.Ir()
with ir.main_graph:
    a = abele.h2d_stream([1], abele.float32, "a")
    b = abele.h2d_stream([1], abele.float32, "b")
    total = abele.d2h_stream([1], abele.float32, "total")
    ops.host_store(total, ops.add(ops.host_load(a), ops.host_load(b)))

session = abele.Session(ir)
inputs = {a: [1.5], b: [2.25]}
with session:
    result = session.run(inputs)[total]
print("total =", result)
assert result.tolist() == [3.75]

mine = np.zeros(1, np.float32)
with session:
    session.run_with_outputs(inputs, {total: mine})
assert mine.tolist() == [3.75]
