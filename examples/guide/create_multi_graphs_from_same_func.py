"""Shapes are static, so one function gives a graph for each set of them."""

import numpy as np

import abele
from abele import ops


def product(x: abele.Tensor, w: abele.Tensor) -> abele.Tensor:
    """`w` may be a matrix or a vector."""
    return x @ w


ir = abele.Ir()
with ir.main_graph:
    source = abele.h2d_stream((2, 2), abele.float32, "x")
    x = ops.host_load(source)
    matrix = abele.variable(np.ones((2, 2)))
    vector = abele.variable(np.ones(2))

    (hidden,) = ops.call(ir.create_graph(product, x, matrix), x, matrix)
    (y,) = ops.call(ir.create_graph(product, hidden, vector), hidden, vector)
    output = abele.d2h_stream(y.shape, y.dtype, "y")
    ops.host_store(output, y)

result = abele.Session(ir).run({source: [[1.0, 2.0], [3.0, 4.0]]})[output]
print("y =", result)
assert result.tolist() == [6, 14]
