"""Small programs to export."""

import numpy as np

import abele
from abele import ops

TABLE = np.arange(300, dtype=np.float32) ** 2


def counter(**options):
    """The main program adds "x" to "total". "look" gives entries of a constant, plus the total."""
    ir = abele.Ir()
    with ir.main_graph:
        total = abele.variable(np.array([1, 2, 3], np.float32), name="total")
        runs = abele.variable(0, name="runs")
        total += ops.host_load(abele.h2d_stream((3,), abele.float32, "x"))
        runs += 1
        ops.host_store(abele.d2h_stream((), abele.float32, "sum"), ops.sum(total))
    with ir.add_program("look"):
        places = ops.host_load(abele.h2d_stream((3,), abele.int32, "places"))
        seen = ops.gather(abele.constant(TABLE), places) + total
        ops.host_store(abele.d2h_stream((3,), abele.float32, "seen"), seen)
    return abele.Session(ir, **options)


def exported(session, folder, **options):
    path = folder / "program.abele"
    session.save(path, **options)
    return path


def echo(streams, **options):
    """For each name, with its (shape, dtype), copies that input to the output name + "'"."""
    ir = abele.Ir()
    with ir.main_graph:
        for name, (shape, dtype) in streams.items():
            value = ops.host_load(abele.h2d_stream(shape, dtype, name))
            ops.host_store(abele.d2h_stream(shape, dtype, name + "'"), value)
    return abele.Session(ir, **options)
