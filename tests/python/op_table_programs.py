"""Cases for calls, loops, streams and the like."""

import functools
import itertools

import numpy as np

import abele
from abele import ops
from op_table import (
    ALL,
    FLOAT,
    INTEGERS,
    ROUNDING,
    add,
    cases_of,
    sample,
    typed_shapes,
)


def add_program_ops():
    def step(x, y):
        return x * y + x

    def traced(x, y):
        return abele.get_ir().create_graph(step, x, y)

    def stepped(x, y, count):
        return functools.reduce(step, [y] * count, x)

    def zeros(x):
        return ops.init(x.shape, x.dtype)

    def call(x, y):
        return ops.call(traced(x, y), x, y)

    def call_with_info(x, y):
        return ops.call_with_info(traced(x, y), x, y).outputs

    def repeat(x, y, count):
        return ops.repeat(traced(x, y), count, x, y)

    def repeat_with_info(x, y, count):
        return ops.repeat_with_info(traced(x, y), count, x, y).outputs

    def while_loop(x, y, count):
        done, ir = abele.constant(0), abele.get_ir()
        goes_on = ir.create_graph(lambda done, _x, _y: done < count, done, x, y)
        body = ir.create_graph(lambda done, x, y: (done + 1, step(x, y)), done, x, y)
        return ops.while_loop(goes_on, body, done, x, y)[1]

    def loop_while(x, y, count):
        def body(carry):
            return carry[0] + 1, step(carry[1], y)

        return ops.loop_while(lambda carry: carry[0] < count, body, (abele.constant(0), x))[1]

    def conditional(condition, x, y):
        return ops.conditional(condition, traced(x, y), traced(y, x), [x, y], [y, x])

    def conditional_with_info(condition, x, y):
        return ops.conditional_with_info(
            condition, traced(x, y), traced(y, x), [x, y], [y, x]
        ).outputs

    def chosen(condition, x, y):
        return step(x, y) if condition else step(y, x)

    def scan(x, rows):
        return ops.scan(lambda carry, row: (step(carry, row), carry), x, rows)

    def scanned(x, rows):
        *earlier, last = itertools.accumulate(rows, step, initial=x)
        return last, np.stack(earlier)

    for shape, dtype in typed_shapes(ALL):
        x = sample(shape, dtype)
        add("init", zeros, np.zeros_like, [x])
        # Every case loads its arrays and stores its results.
        for name in ("host_load", "host_store"):
            add(name, lambda t: t, np.copy, [x])
    for shape, dtype in [
        ((), FLOAT[0]),
        ((0,), FLOAT[0]),
        ((3, 9), FLOAT[0]),
        ((33,), INTEGERS[2]),
    ]:
        arrays = [sample(shape, dtype), sample(shape, dtype)]
        for build in (call, call_with_info):
            add(build.__name__, build, step, arrays, ROUNDING)
        for count in (0, 1, 3):
            for build in (repeat, repeat_with_info):
                add(build.__name__, build, stepped, arrays, ROUNDING, count=count)
            for build in (while_loop, loop_while):
                name = build.__name__
                add(name, build, stepped, arrays, ROUNDING, count=count, differentiable=False)
        for build in (conditional, conditional_with_info):
            for condition in (np.array(True), np.array(False)):
                add(build.__name__, build, chosen, [condition, *arrays], ROUNDING)
        rows = sample((3, *shape), dtype)
        add("scan", scan, scanned, [arrays[0], rows], ROUNDING)
    cases_of(ops.print_tensor, lambda x, **_: x)(sample((3, 9)), print_self=False)


add_program_ops()
