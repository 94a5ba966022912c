"""Any graph may load another's code, and a graph may be called without a load."""

import abele
from abele import ops


def double(x: abele.Tensor) -> abele.Tensor:
    """Stands for a graph whose code is too large to keep loaded."""
    return 2 * x.T.T


def load(graph: abele.Graph) -> None:
    """A Graph is no tensor, so it stays an argument at build time."""
    ops.remote_code_load(graph, destination="executable")


ir = abele.Ir()
with ir.main_graph:
    x: abele.Tensor = abele.variable(1.0)
graph = ir.create_graph(double, x.spec)
loader = ir.create_graph(load, graph)

with ir.main_graph:
    load(graph)
    ops.call(loader)
    (x,) = ops.call(graph, x)

    for target in (graph, loader):
        outer = ir.create_graph(load, target)
        load(outer)
        ops.call(outer)
    (x,) = ops.call(graph, x)
    output = abele.d2h_stream((), abele.float32, "x")
    ops.host_store(output, x)

result = abele.Session(ir).run()[output]
print("x =", result)
assert result == 4
