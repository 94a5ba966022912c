"""Lets a callee's write reach the caller's variable, at one call site."""

import abele
from abele import ops


def advance(x: abele.Tensor) -> None:
    """Overwrites its first input."""
    ops.var_updates.copy_var_update_(x, x + abele.graph_input(x.shape, x.dtype, "amount"))


ir = abele.Ir()
with ir.main_graph:
    x = abele.variable(1)
    call = ops.call_with_info(ir.create_graph(advance, x), x, abele.constant(1))
    # Without this the callee would write to a copy.
    call.set_parent_input_modified(x)
    output = abele.d2h_stream((), abele.int32, "x")
    ops.host_store(output, x)

session = abele.Session(ir)
results = [session.run()[output].item() for _ in range(2)]
print("x after each run =", results)
assert results == [2, 3]
