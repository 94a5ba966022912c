"""Ops take effect in the order of their creation, so a read after a write sees it."""

import abele
from abele import ops

ir = abele.Ir()
# PopXL needs `in_sequence` for this. Here it only states what holds anyway.
with ir.main_graph, abele.in_sequence():
    x = abele.variable(1.0, abele.float32)
    output = abele.d2h_stream((), abele.float32, "x")
    ops.var_updates.copy_var_update_(x, abele.constant(5.0, abele.float32))
    ops.host_store(output, x)

result = abele.Session(ir).run()[output]
print("x =", result)
assert result.tolist() == 5
