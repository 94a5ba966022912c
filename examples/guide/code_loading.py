"""Says where a graph's code starts to be needed. One load can serve several calls."""

import abele
from abele import ops


def double(x: abele.Tensor) -> abele.Tensor:
    """Stands for a graph whose code is too large to keep loaded."""
    return 2 * x.T.T


ir = abele.Ir()
with ir.main_graph:
    x: abele.Tensor = abele.variable(1.0)
graph = ir.create_graph(double, x.spec)

with ir.main_graph:
    ops.remote_code_load(graph, destination="executable")
    for _ in range(3):
        (x,) = ops.call(graph, x)

    # Here the code is released after each call.
    for _ in range(3):
        ops.remote_code_load(graph, destination="executable")
        (x,) = ops.call(graph, x)
    output = abele.d2h_stream((), abele.float32, "x")
    ops.host_store(output, x)

session = abele.Session(ir)
result = session.run()[output]
print("x =", result, "after", session.stats()["code_loads"], "loads")
assert result == 64
assert session.stats()["code_loads"] == 4
