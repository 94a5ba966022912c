"""A variable that lives outside the device's memory, and is loaded, updated and stored."""

import abele
from abele import ops

ir = abele.Ir()
with ir.main_graph:
    buffer = abele.remote_buffer((), abele.int32, entries=1)
    # The graph goes through the buffer. The handle is for the host.
    handle = abele.remote_variable(1, buffer, offset=0)
    x = ops.remote_load(buffer, 0)
    ops.var_updates.accumulate_(x, abele.variable(2))
    ops.remote_store(buffer, 0, x)
    output = abele.d2h_stream((), abele.int32, "x")
    ops.host_store(output, x)

session = abele.Session(ir)
assert session.run()[output] == 3
print("x =", session.get_tensor_data(handle))
assert session.get_tensor_data(handle) == 3
