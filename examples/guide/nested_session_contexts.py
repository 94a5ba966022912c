"""Only the outermost scope of a Session downloads the variables and detaches."""

import abele
from abele import ops

ir = abele.Ir()
with ir.main_graph:
    a = abele.variable(3, name="a")
    b = abele.constant(1, name="b")
    total = abele.d2h_stream((), abele.int32, "total")
    ops.host_store(total, a + b)

session = abele.Session(ir)
with session:
    with session:
        assert session.is_attached
    assert session.is_attached
assert not session.is_attached
assert (session.stats()["uploads"], session.stats()["downloads"]) == (1, 1)
