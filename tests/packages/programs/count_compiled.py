"""Prints how many kernels a small program did not find in the code cache."""

import abele

ir = abele.Ir()
with ir.main_graph:
    x = abele.variable([1.0, 2.0, 3.0])
    x *= abele.ops.tanh(x)
print(abele.Session(ir).stats()["compiled_kernels"])
