"""A loop that streams, so that one run handles eight batches."""

import numpy as np

import abele
from abele import ops
from linear import Linear

BATCHES = 8

ir = abele.Ir()
with ir.main_graph:
    source = abele.h2d_stream((2, 2), abele.float32, "x")
    output = abele.d2h_stream((2, 2), abele.float32, "y")
    w = abele.variable(np.ones((2, 2)))
    b = abele.variable(np.ones(2))
    linear = Linear()

    def step(_previous: abele.Tensor) -> abele.Tensor:
        """Each trip moves both streams on by one element."""
        y = linear.build(ops.host_load(source), out_features=2)
        ops.host_store(output, y)
        return y

    first = ops.init((2, 2), abele.float32, "first")
    graph = ir.create_graph(step, first)
    ops.repeat(graph, BATCHES, first, inputs_dict={linear.w: w, linear.b: b})
ir.num_host_transfers = BATCHES

data = np.random.default_rng(0).random((BATCHES, 2, 2), np.float32)
result = abele.Session(ir).run({source: data})[output]
print("y =", result)
np.testing.assert_array_equal(result, data @ np.ones((2, 2), np.float32) + 1, strict=True)
