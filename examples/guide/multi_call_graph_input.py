"""Calls one graph twice, with different values for an input that it declared itself."""

import numpy as np

import abele
from abele import ops


def shift(x: abele.Tensor) -> abele.Tensor:
    """Declared inputs follow those made for the arguments."""
    return x + abele.graph_input(x.shape, x.dtype, "amount")


ir = abele.Ir()
with ir.main_graph:
    source = abele.h2d_stream((2, 2), abele.float32, "x")
    x = ops.host_load(source)

    graph = ir.create_graph(shift, x)
    (once,) = ops.call(graph, x, abele.variable(np.full((2, 2), 1.0)))
    (twice,) = ops.call(graph, once, abele.variable(np.full((2, 2), 2.0)))
    output = abele.d2h_stream((2, 2), abele.float32, "y")
    ops.host_store(output, twice)

result = abele.Session(ir).run({source: [[1.0, 2.0], [3.0, 4.0]]})[output]
print("y =", result)
assert result.tolist() == [[4, 5], [6, 7]]
