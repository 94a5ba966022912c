"""Gradients of random programs against finite differences of the programs themselves.

Both devices run the same gradient graphs, so comparing them with each other cannot judge autodiff.
Set ABELE_GRADIENT_SEEDS to try more programs.
"""

import os
import random

import numpy as np
import pytest

import abele
from abele import ops
from streaming import store

SEEDS = range(int(os.environ.get("ABELE_GRADIENT_SEEDS", "60")))
SHAPE = (2, 2)
WIDTH = 3


def apply(rng, _depth):
    """Replaces one of the tensors."""
    formula = rng.choice(
        [
            lambda a, b: ops.sin(a * b),
            lambda a, b: ops.tanh(a @ b),
            lambda a, b: ops.softmax(a) - b * 0.5,
            lambda a, _: a.T * 0.9,
            lambda a, _: ops.identity(a),
            lambda a, _: abele.constant(np.full(SHAPE, 0.3), a.dtype),
        ]
    )
    target, a, b = (rng.randrange(WIDTH) for _ in range(3))
    return lambda ts: [*ts[:target], formula(ts[a], ts[b]), *ts[target + 1 :]]


def mutate(rng, _depth):
    view = rng.choice(
        [
            lambda t, _: t,
            lambda t, _: t.T_,
            lambda t, _: ops.slice_(t, 1, 2, axis=0),
            lambda t, u: ops.concat_([ops.slice_(t, 0, 1, axis=1), ops.slice_(u, 1, 2, axis=1)], 1),
        ]
    )
    a, b, c = rng.sample(range(WIDTH), 3)

    def run(ts):
        part = view(ts[a], ts[b])
        part *= ops.cos(ts[c][0] + part)
        return ts

    return run


def subgraph(rng, depth):
    """Makes a graph of a new block, with some inputs by reference."""
    body = block(rng, depth)
    by_ref = [rng.random() < 0.4 for _ in range(WIDTH)]
    is_differentiated = rng.random() < 0.2

    def build(count):
        graph = abele.gir().create_empty_graph()
        with graph:
            inputs = [abele.graph_input(SHAPE, abele.float64, by_ref=flag) for flag in by_ref]
            for output in body(inputs)[:count]:
                abele.graph_output(output)
        if is_differentiated:
            abele.transforms.autodiff(graph)
        return graph

    return build


def call(rng, depth):
    build, count = subgraph(rng, depth), rng.randint(0, WIDTH)

    def run(ts):
        graph = build(count)
        for _ in range(2):
            ts = [*ops.call(graph, ts)[:count], *ts[count:]]
        return ts

    return run


def repeat(rng, depth):
    build, count, trips = subgraph(rng, depth), rng.randint(0, WIDTH), rng.randint(0, 3)
    return lambda ts: [*ops.repeat(build(count), trips, ts), *ts[count:]]


def conditional(rng, depth):
    first, second, count = subgraph(rng, depth), subgraph(rng, depth), rng.randint(0, WIDTH)

    def run(ts):
        chosen = ts[0][0, 1] > 0.01
        return [*ops.conditional(chosen, first(count), second(count), ts, ts[::-1]), *ts[count:]]

    return run


def scan(rng, depth):
    body = block(rng, depth)

    def run(ts):
        def step(carry, row):
            after, y, _ = body([carry, ops.stack([row, row * row]), ts[2]])
            return after, y[1]

        return [*ops.scan(step, ts[0], ts[1]), ts[2]]

    return run


def recompute(rng, depth):
    return abele.recompute(block(rng, depth))


def on_copies(body):
    return lambda ts: body([ops.identity(t) for t in ts])


def weighted(ts, weights):
    return sum(ops.sum(t * weight) for t, weight in zip(ts, weights, strict=True))


def custom_gradient(rng, depth):
    body = on_copies(block(rng, depth))
    return abele.custom_gradient(
        body, lambda g, _, ts: abele.grad(lambda x: weighted(body(x), g))(ts)
    )


def grad(rng, depth):
    body = block(rng, depth)
    slopes = abele.grad(lambda ts: weighted(body(ts), (1, -0.5, 0.3)))
    return lambda ts: [ops.sin(slope) for slope in slopes(ts)]


def block(rng, depth):
    """A function from a list of tensors to another."""
    kinds = [apply, apply, mutate]
    if depth > 0:
        kinds += [call, repeat, conditional, scan, recompute, custom_gradient, grad]
    statements = [rng.choice(kinds)(rng, depth - 1) for _ in range(rng.randint(1, 4))]

    def run(ts):
        for statement in statements:
            ts = statement(list(ts))
        return ts

    return run


def check(seed, device):
    program = block(random.Random(seed), 2 + seed % 2)
    point, direction, weights = np.random.default_rng(seed).uniform(-1, 1, (3, WIDTH, *SHAPE))
    ir = abele.Ir()
    with ir.main_graph:
        stream = abele.h2d_stream(point.shape, abele.float64)
        loss = abele.value_and_grad(lambda x: weighted(program([x[0], x[1], x[2]]), weights))
        value, gradient = map(store, loss(ops.host_load(stream)))
    session = abele.Session(ir, device)
    above, below = (session.run({stream: point + step * direction}) for step in (1e-6, -1e-6))
    slope = np.sum(session.run({stream: point})[gradient] * direction)
    assert slope == pytest.approx((above[value] - below[value]) / 2e-6, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(seed):
    check(seed, "cpu" if seed % 10 == 0 else "reference")
