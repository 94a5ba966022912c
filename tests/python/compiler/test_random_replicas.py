"""Random programs on four replicas, which mix collectives with everything that moves memory."""

import os
import random

import numpy as np
import pytest

import abele
from abele import ops
from abele.ops import collectives
from streaming import assert_same, store

REPLICAS, SIZE, ENTRIES = 4, 12, 3
SEEDS = range(int(os.environ.get("ABELE_TEST_PROGRAMS", "200")) // 8)


class Generator:
    """Draws steps, each a function of two tensors and the replica's index that gives a tensor."""

    def __init__(self, ir, seed):
        self.ir, self.random = ir, random.Random(seed)
        assignments = [[0, 0, 0, 0], [0, 1, 0, 1], [0, 1, 1, 0], [0, 1, 2, 3]]
        self.groupings = [ir.replica_grouping_from_assignments(a) for a in assignments]

    def collective(self):
        group = self.random.choice(self.groupings)
        size, op = group.group_size, self.random.choice(["add", "add", "mul", "max"])
        pairs = [
            (self.random.randrange(size), k) for k in range(size) if self.random.random() < 0.8
        ]

        def both(x, y, _):
            return collectives.replicated_all_reduce(x) - collectives.replicated_all_reduce(y)

        def through_a_view(x, y, _):
            x = x + y
            collectives.replicated_all_reduce_(ops.slice_(x, 2, 7), op, group)
            return x

        def scattered(x, y, _):
            shard = collectives.replicated_reduce_scatter(x[:7], op, group, True)
            return ops.concat([collectives.replicated_all_gather(shard, group=group), y[7:]])

        return self.random.choice(
            [
                both,
                through_a_view,
                scattered,
                lambda x, y, _: collectives.replicated_all_reduce(x, op, group) + y,
                lambda x, *_: collectives.replicated_all_gather(x, group=group)[::size],
                lambda x, *_: collectives.all_to_all(x, group=group),
                lambda x, y, _: collectives.permute(x, pairs, group) + y,
                lambda x, y, _: collectives.broadcast(x, size - 1, group) * y,
            ]
        )

    def local(self):
        return self.random.choice([lambda x, y, _: x * y, lambda x, y, _: ops.flip(x, 0) + y])

    def settle(self, x):
        return x

    def nested(self, depth, may_meet):
        kind = self.random.choice(["call", "repeat", "agree", "diverge", "load"])
        bodies = [self.function(depth + 1, may_meet and kind != "diverge") for _ in range(2)]

        def step(*inputs):
            graph = self.ir.create_graph(bodies[0], *inputs)
            if kind == "load":
                ops.remote_code_load(graph)
            if kind in ("call", "load"):
                return ops.call(graph, *ops.call(graph, *inputs), *inputs[1:])[0]
            if kind == "repeat":
                return ops.repeat(graph, 2, *inputs)[0]
            other = self.ir.create_graph(bodies[1], *inputs)
            chosen = inputs[2] < (2 if kind == "diverge" else REPLICAS)
            return ops.conditional(chosen, graph, other, inputs, inputs)[0]

        return step

    def function(self, depth=0, may_meet=True):
        makers = [self.local] + [self.collective] * 2 * may_meet
        makers += [lambda: self.nested(depth, may_meet)] * (depth < 2)
        steps = [self.random.choice(makers)() for _ in range(self.random.randint(1, 6 >> depth))]

        def run(x, y, index):
            for step in steps:
                x, y = self.settle(step(x, y, index)), x
            return x

        return run


class Mutating(Generator):
    def __init__(self, ir, seed):
        super().__init__(ir, seed)
        self.buffer = abele.remote_buffer((SIZE,), abele.int32, ENTRIES)

    def local(self):
        def swap(x, y, index):
            ops.remote_store(self.buffer, index % ENTRIES, x)
            return ops.remote_load(self.buffer, 0) + y

        def reload(x, y, index):
            return ops.remote_load_(self.buffer, (index + 1) % ENTRIES, x) + y

        return self.random.choice([swap, reload, lambda x, y, _: ops.add_(y, x), super().local()])


class Smooth(Generator):
    def settle(self, x):
        return ops.sin(x + 0.5)

    def function(self, depth=0, may_meet=True):
        function = super().function(depth, may_meet)
        return abele.recompute(function) if self.random.random() < 0.3 else function


def per_replica(ir, data, dtype):
    return abele.variable(data, dtype, replica_grouping=ir.replica_grouping(group_size=1))


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_equals_interpreted(seed):
    data = np.random.default_rng(seed).integers(-9, 9, (2, REPLICAS, SIZE))
    ir = abele.Ir(replication=REPLICAS)
    with ir.main_graph:
        x, y, index = (per_replica(ir, a, abele.int32) for a in (*data, np.arange(REPLICAS)))
        result = Mutating(ir, seed).function()(x, y, index)
        stream = store(result)
        x += result

    def results(device):
        session = abele.Session(ir, device)
        return [session.run()[stream] for _ in range(2)] + [*map(session.get_tensor_data, (x, y))]

    assert_same(np.stack(results("cpu")), np.stack(results("reference")))


@pytest.mark.parametrize("seed", SEEDS)
def test_gradients_equal_differences_of_the_total_loss(seed):
    point, direction = np.random.default_rng(seed).normal(size=(2, REPLICAS, 2, SIZE))
    ir = abele.Ir(replication=REPLICAS)
    with ir.main_graph:
        points = abele.h2d_stream((2, SIZE), abele.float64)
        index = per_replica(ir, np.arange(REPLICAS), abele.int32)
        function = Smooth(ir, seed).function()
        losses, gradients = map(
            store,
            abele.value_and_grad(lambda p: ops.sum(function(p[0], p[1], index) * p[1]))(
                ops.host_load(points)
            ),
        )
    session, step = abele.Session(ir), 1e-7
    above, below = (session.run({points: point + h * direction})[losses] for h in (step, -step))
    slope = np.sum(session.run({points: point})[gradients] * direction)
    assert slope == pytest.approx(np.sum(above - below) / (2 * step), rel=1e-5, abs=1e-5)
