"""Shows when variables move between the host and the device."""

import abele
from abele import ops

ir = abele.Ir()
with ir.main_graph:
    a = abele.variable(3, name="a")
    b = abele.constant(1, name="b")
    total = abele.d2h_stream((), abele.int32, "total")
    ops.host_store(total, a + b)

session = abele.Session(ir)


def moved() -> tuple[int, int]:
    """The uploads and downloads so far."""
    return session.stats()["uploads"], session.stats()["downloads"]


# A new Session is attached. Leaving a block detaches it.
with session:
    pass
session.write_variable_data(a, 5)
assert moved() == (1, 1), "a detached write only changes the host's copy"

with session:
    assert session.get_tensor_data(a) == 5
    assert session.run()[total] == 6
    assert session.get_tensor_data(b) == 1
    assert moved() == (2, 1), "entering uploads, and a constant needs no download"

    assert session.get_tensors_data([a, b]) == {a: 5, b: 1}
    assert moved() == (2, 2), "the first read of a variable after a run downloads"

    session.write_variable_data(a, 5)
    assert session.get_tensor_data(a) == 5
    assert moved() == (3, 2), "an attached write uploads"
    assert session.run()[total] == 6

assert session.get_tensors_data([a, b]) == {a: 5, b: 1}
assert moved() == (3, 3), "leaving downloads"
