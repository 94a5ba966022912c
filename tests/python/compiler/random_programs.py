"""Seeded random programs, with views, mutation, calls and loops.

They compute in int32, which wraps and so has one right answer in any order of summation. Fusion,
the memory plan and the emitters' loops are the same for every dtype.
"""

import math
import random

import numpy as np

import abele
from abele import ops
from streaming import load, store

SIZES = [1, 2, 3, 4, 6, 8, 9, 17, 32, 40]
MAX_ELEMENTS = 120_000
MAX_DEPTH = 2


class Generator:
    """Appends random ops to the current graph. Each action gives a list of new tensors."""

    def __init__(self, rng, tensors, depth=0):
        self.rng = rng
        self.tensors = list(tensors)
        self.depth = depth

    def grow(self, steps):
        actions = [self.unary, self.binary, self.binary, self.select, self.reshape, self.transpose,
                   self.reduce, self.centre, self.matmul, self.write, self.write]  # fmt: skip
        if self.depth < MAX_DEPTH:
            actions += [self.call, self.repeat]
        for _ in range(steps):
            self.tensors += self.rng.choice(actions)(self.pick())

    def pick(self, tensors=None):
        tensors = tensors or self.tensors
        return self.rng.choice(tensors[-3:] if self.rng.random() < 0.6 else tensors)

    def constant(self, shape):
        values = np.random.default_rng(self.rng.getrandbits(32)).integers(-9, 10, shape)
        return abele.constant(values, abele.int32)

    def shaped(self, shape):
        """A tensor of this shape, made from an existing one where possible."""
        fitting = [t for t in self.tensors if t.nelms == math.prod(shape)]
        return self.pick(fitting).reshape(shape) if fitting else self.constant(shape)

    def partner(self, t):
        """A tensor that broadcasts to the shape of `t`."""
        if self.rng.random() < 0.6:
            return self.shaped(t.shape)
        shape = [self.rng.choice([1, size]) for size in t.shape]
        return self.shaped(tuple(shape[self.rng.randint(0, t.rank) :]))

    def axes(self, t):
        return self.rng.sample(range(t.rank), self.rng.randint(min(1, t.rank), t.rank))

    def unary(self, t):
        def narrow(x):
            return ops.cast(ops.cast(x, abele.int8), abele.int32)

        return [
            self.rng.choice([ops.negate, ops.abs, ops.identity, narrow, lambda x: x * 3 + 1])(t)
        ]

    def binary(self, t):
        op = self.rng.choice([ops.add, ops.add, ops.sub, ops.mul, ops.div, ops.maximum])
        return [op(*self.rng.sample([t, self.partner(t)], 2))]

    def select(self, t):
        return [ops.where(t < self.partner(t), self.partner(t), t)]

    def reshape(self, t):
        shape, left = [], t.nelms
        for _ in range(self.rng.randint(0, 2)):
            shape.append(self.rng.choice([size for size in SIZES if left % size == 0]))
            left //= shape[-1]
        shape.insert(self.rng.randint(0, len(shape)), left)
        return [self.rng.choice([ops.reshape, ops.reshape_])(t, shape)]

    def transpose(self, t):
        op = self.rng.choice([ops.transpose, ops.transpose_])
        return [op(t, self.rng.sample(range(t.rank), t.rank))]

    def reduce(self, t, keepdims=False):
        op = self.rng.choice([ops.sum, ops.sum, ops.max, ops.min])
        return [op(t, self.axes(t), keepdims)]

    def centre(self, t):
        return [t - self.reduce(t, keepdims=True)[0]]

    def matmul(self, t):
        if t.rank == 0:
            return []
        k = t.shape[-1]
        widths = [u.nelms // k for u in self.tensors if u.nelms % k == 0]
        n = self.rng.choice([*widths, self.rng.choice(SIZES)])
        if max(k, t.nelms // k) * n > MAX_ELEMENTS or t.nelms * n > 20 * MAX_ELEMENTS:
            return []
        return [t @ (self.shaped((k, n)) if self.rng.random() < 0.5 else self.shaped((n, k)).T)]

    def write(self, t):
        t = self.rng.choice([t, self.rng.choice(self.tensors[:4])])
        if self.rng.random() < 0.5:
            return [ops.add_(t, self.partner(t))]
        return [ops.var_updates.copy_var_update_(t, self.shaped(t.shape))]

    def subgraph(self, arguments, outputs):
        graph = abele.gir().create_empty_graph()
        with graph:
            inputs = [
                abele.graph_input(t.shape, t.dtype, by_ref=self.rng.random() < 0.4)
                for t in arguments
            ]
            inner = Generator(self.rng, inputs, self.depth + 1)
            # The larger size is past what the compiler inlines.
            inner.grow(self.rng.choice([0, 3, 6, 45 if self.depth == 0 else 2]))
            for output in outputs(inner):
                abele.graph_output(output)
        return graph

    def arguments(self, first):
        return [first, *(self.rng.choice(self.tensors) for _ in range(self.rng.randint(0, 3)))]

    def call(self, t):
        arguments = self.arguments(t)
        graph = self.subgraph(
            arguments, lambda inner: [inner.pick() for _ in range(self.rng.randint(0, 3))]
        )
        results = []
        for _ in range(self.rng.randint(1, 3)):
            results += ops.call(graph, *arguments)
            arguments = [self.rng.choice([a, self.shaped(a.shape)]) for a in arguments]
        return results

    def repeat(self, t):
        arguments = self.arguments(t)
        carried = arguments[: self.rng.randint(0, len(arguments))]
        graph = self.subgraph(arguments, lambda inner: [inner.shaped(a.shape) for a in carried])
        return list(ops.repeat(graph, self.rng.randint(0, 3), *arguments))


def run_on_both_devices(seed):
    """For each device, the outputs of two runs and then the variables."""
    rng = random.Random(seed)
    data = np.random.default_rng(seed)
    sizes = rng.choices(SIZES, k=3)
    if rng.random() < 0.1:
        sizes = [rng.choice([40, 270, 1100]), rng.choice([32, 99]), 1]

    def array():
        return data.integers(-9, 10, rng.sample(sizes, rng.randint(1, 3)), dtype=np.int32)

    ir = abele.Ir()
    inputs = {}
    with ir.main_graph:
        variables = [abele.variable(array()) for _ in range(2)]
        generator = Generator(rng, [*variables, *(load(array(), inputs) for _ in range(2))])
        streams = []
        for _ in range(3):
            generator.grow(rng.randint(1, 8))
            streams += [store(generator.pick()) for _ in range(rng.randint(1, 2))]

    def observe(device):
        session = abele.Session(ir, device)
        runs = [session.run(inputs) for _ in range(2)]
        return [run[s] for run in runs for s in streams] + [
            session.get_tensor_data(v) for v in variables
        ]

    return observe("cpu"), observe("reference")
