"""Reads a variable and a constant from the host, and writes the variable."""

import numpy as np

import abele
from abele import ops

ir = abele.Ir()
with ir.main_graph:
    a = abele.variable(3, name="a")
    b = abele.constant(1, name="b")
    total = abele.d2h_stream((), abele.int32, "total")
    ops.host_store(total, a + b)

session = abele.Session(ir)
assert session.run()[total] == 4
assert session.get_tensor_data(a) == 3
assert session.get_tensor_data(b) == 1

session.write_variable_data(a, np.array(5, np.int32))
print("a =", session.get_tensor_data(a))
assert session.get_tensor_data(a) == 5
