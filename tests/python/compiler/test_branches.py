"""Updates in place inside branches, which must not touch a value that is still needed."""

import itertools

import numpy as np
import pytest

import abele
from abele import ops
from streaming import assert_same, load, store

START = np.arange(6, dtype=np.int32)


def branch(condition, on_true, on_false, *inputs):
    graphs = [abele.gir().create_graph(fn, *inputs) for fn in (on_true, on_false)]
    return ops.conditional(condition, *graphs, list(inputs), list(inputs))


def step(choose, first, second, a, b):
    """Swaps, shifts and updates two values, on tensors or on arrays."""
    old = a
    a, b = choose(
        first,
        lambda c, a, b: choose(c, lambda a, b: (b, a), lambda a, b: (a * 2, a + b), a, b),
        lambda c, a, b: choose(c, lambda a, b: (a, b - a), lambda a, b: (a[::-1] + b, b), a, b),
        second,
        a,
        b,
    )
    return choose(second, lambda a, b, _: (a + 1, b), lambda a, _, old: (a, old), a, b, old)


@pytest.mark.parametrize("trips", [1, 3])
def test_every_path_through_nested_branches(device, trips):
    ir, feeds = abele.Ir(), {}
    with ir.main_graph:
        a, b = abele.variable(START), abele.variable(START * START)
        conditions = [load(True, feeds), load(True, feeds)]
        body = ir.create_graph(lambda a, b, *c: step(branch, *c, a, b), a, b, *conditions)
        results = ops.repeat(body, trips, a, b, *conditions)
        streams = [store(result) for result in results]
        for variable, result in zip((a, b), results, strict=True):
            ops.var_updates.copy_var_update_(variable, result)

    session = abele.Session(ir, device)
    expected = START, START * START
    for path in itertools.product([True, False], repeat=2):
        outputs = session.run(dict(zip(feeds, map(np.array, path), strict=True)))
        for _ in range(trips):
            expected = step(lambda c, f, g, *xs: (f if c else g)(*xs), *path, *expected)
        for stream, variable, value in zip(streams, (a, b), expected, strict=True):
            assert_same(outputs[stream], value)
            assert_same(session.get_tensor_data(variable), value)
