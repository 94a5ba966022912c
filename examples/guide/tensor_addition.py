"""Adds a constant to a variable. The result keeps their dtype."""

import numpy as np

import abele
from abele import ops

ir = abele.Ir()
with ir.main_graph:
    a = abele.variable(3, abele.int8, "a")
    b = abele.constant(1, abele.int8, "b")
    total = abele.d2h_stream((), abele.int8, "total")
    ops.host_store(total, a + b)
ir.num_host_transfers = 1

result = abele.Session(ir).run()[total]
print("total =", result)
np.testing.assert_array_equal(result, np.int8(4), strict=True)
