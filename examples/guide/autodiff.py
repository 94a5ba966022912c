"""Differentiates a graph that has been called, and calls its gradient graph."""

import numpy as np

import abele
from abele import ops
from linear import Linear

ir = abele.Ir()
with ir.main_graph:
    source = abele.h2d_stream((2, 2), abele.float32, "x")
    x = ops.host_load(source)
    w = abele.variable([[0.5, -1.0], [0.25, 2.0]])
    b = abele.variable([1.0, -1.0])

    linear = Linear()
    graph = ir.create_graph(linear, x, out_features=2)
    forward = ops.call_with_info(graph, x, inputs_dict={linear.w: w, linear.b: b})

    gradient = abele.transforms.autodiff(graph)
    d_y = abele.constant(np.ones((2, 2)))
    d_x, d_w, d_b = ops.call(gradient.graph, d_y, inputs_dict=gradient.inputs_dict(forward))

    y_output = abele.d2h_stream((2, 2), abele.float32, "y")
    d_w_output = abele.d2h_stream((2, 2), abele.float32, "d_w")
    ops.host_store(y_output, forward.parent_output(0))
    ops.host_store(d_w_output, d_w)

outputs = abele.Session(ir).run({source: [[1.0, 2.0], [3.0, 4.0]]})
print("y =", outputs[y_output])
print("d_w =", outputs[d_w_output])
assert outputs[y_output].tolist() == [[2, 2], [3.5, 4]]
assert outputs[d_w_output].tolist() == [[4, 4], [6, 6]]
