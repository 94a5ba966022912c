"""A loop whose output feeds its first input, while the second stays fixed."""

import numpy as np

import abele
from abele import ops


def add(carried: abele.Tensor, fixed: abele.Tensor) -> abele.Tensor:
    """One trip."""
    return carried + fixed


ir = abele.Ir()
with ir.main_graph:
    start = abele.variable(np.ones((2, 2)))
    step = abele.variable(np.ones((2, 2)))
    (y,) = ops.repeat(ir.create_graph(add, start, step), 2, start, step)
    output = abele.d2h_stream((2, 2), abele.float32, "y")
    ops.host_store(output, y)

session = abele.Session(ir)
result = session.run()[output]
print("y =", result)
assert result.tolist() == [[3, 3], [3, 3]]
assert session.get_tensor_data(start).tolist() == [[1, 1], [1, 1]]
