"""Traces a function into a subgraph, and calls it."""

import numpy as np

import abele
from abele import ops


def increment(x: abele.Tensor) -> abele.Tensor:
    """Host data in an expression becomes a constant."""
    return x + np.ones(x.shape, x.dtype.as_numpy())


ir = abele.Ir()
with ir.main_graph:
    source = abele.h2d_stream((2, 2), abele.float32, "x")
    x = ops.host_load(source)
    graph = ir.create_graph(increment, x)
    (y,) = ops.call(graph, x)
    output = abele.d2h_stream(y.shape, y.dtype, "y")
    ops.host_store(output, y)

result = abele.Session(ir).run({source: [[1.0, 2.0], [3.0, 4.0]]})[output]
print("y =", result)
assert result.tolist() == [[2, 3], [4, 5]]
