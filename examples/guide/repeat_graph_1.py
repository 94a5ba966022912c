"""Repeats a Module, whose weights are bound by name and not by position."""

import numpy as np

import abele
from abele import ops
from linear import Linear

ir = abele.Ir()
with ir.main_graph:
    x = abele.variable(np.ones((2, 2)))
    w = abele.variable(np.ones((2, 2)))
    b = abele.variable(np.ones(2))

    linear = Linear()
    graph = ir.create_graph(linear, x, out_features=2)
    (y,) = ops.repeat(graph, 2, x, inputs_dict={linear.w: w, linear.b: b})
    output = abele.d2h_stream((2, 2), abele.float32, "y")
    ops.host_store(output, y)

result = abele.Session(ir).run()[output]
print("y =", result)
assert result.tolist() == [[7, 7], [7, 7]]
