"""Seeded random programs, with views, mutation, indexing, calls, control flow and gradients.

They compute in integers, which wrap and so have one right answer in any order of summation. Floats
hold whole numbers that are kept small, so they are exact too and take the same branches everywhere.
Graphs that are differentiated compute in float64.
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
        self.dtype = self.tensors[0].dtype
        self.depth = depth

    def grow(self, steps):
        actions = [self.unary, self.binary, self.binary, self.select, self.reshape, self.transpose,
                   self.reduce, self.centre, self.matmul, self.write, self.write, self.slice,
                   self.concat, self.gather, self.scatter, self.along_axis, self.pad,
                   self.window]  # fmt: skip
        if self.depth < MAX_DEPTH:
            actions += [self.call, self.repeat, self.conditional, self.scan]
            actions += [self.while_loop] if self.dtype.is_int else []
        for _ in range(steps):
            self.tensors += self.rng.choice(actions)(self.pick())

    def bounded(self, t):
        return t if self.dtype.is_int else t % 7

    def pick(self, tensors=None):
        tensors = tensors or self.tensors
        return self.rng.choice(tensors[-3:] if self.rng.random() < 0.6 else tensors)

    def constant(self, shape):
        values = np.random.default_rng(self.rng.getrandbits(32)).integers(-9, 10, shape)
        return abele.constant(values, self.dtype)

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
            return ops.cast(ops.cast(x, abele.int8), self.dtype)

        return [
            self.rng.choice([ops.negate, ops.abs, ops.identity, narrow, lambda x: x * 3 + 1])(t)
        ]

    def binary(self, t):
        op = self.rng.choice([ops.add, ops.add, ops.sub, ops.mul, self.divide, ops.maximum])
        operands = self.rng.sample([t, self.partner(t)], 2)
        return [self.bounded(op(*operands))]

    def divide(self, lhs, rhs):
        return lhs / rhs if self.dtype.is_int else ops.minimum(lhs, rhs)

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
        return [self.bounded(op(t, self.axes(t), keepdims))]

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
        rhs = self.shaped((k, n)) if self.rng.random() < 0.5 else self.shaped((n, k)).T
        return [self.bounded(t @ rhs)]

    def slice(self, t):
        if t.rank == 0:
            return []
        axis = self.rng.randrange(t.rank)
        start = self.rng.randrange(t.shape[axis])
        if self.rng.random() < 0.5:
            return [ops.slice_(t, start, self.rng.randint(start + 1, t.shape[axis]), 1, axis)]
        return [t[(slice(None),) * axis + (slice(start, None, self.rng.choice([-2, -1, 1, 3])),)]]

    def concat(self, t):
        if t.rank == 0 or 2 * t.nelms > MAX_ELEMENTS:
            return []
        parts = self.rng.sample([t, self.shaped(t.shape)], 2)
        return [self.rng.choice([ops.concat, ops.concat_])(parts, self.rng.randrange(t.rank))]

    def indices(self, shape, bound):
        return ops.cast(self.shaped(shape), abele.int32) % bound

    def gather(self, t):
        if t.rank == 0:
            return []
        axis = self.rng.randrange(t.rank)
        if self.rng.random() < 0.5:
            return [ops.take_along_axis(t, self.indices(t.shape, t.shape[axis]), axis)]
        shape = self.rng.choice([(), (1,), (t.shape[axis],)])
        return [ops.gather(t, self.indices(shape, t.shape[axis]), axis)]

    def scatter(self, t):
        if t.rank == 0:
            return []
        axis = self.rng.randrange(t.rank)
        if self.rng.random() < 0.5:
            return [
                ops.scatter(t, self.indices(t.shape, t.shape[axis]), self.shaped(t.shape), axis)
            ]
        size = self.rng.randint(1, t.shape[axis])
        update = self.shaped((*t.shape[:axis], size, *t.shape[axis + 1 :]))
        start = ops.abs(self.indices((1,), t.shape[axis] - size + 1))
        op = self.rng.choice([ops.dynamic_update, ops.dynamic_update_])
        return [op(t, start, update, [axis], [size], False)]

    def along_axis(self, t):
        if t.rank == 0:
            return []
        return [
            self.bounded(self.rng.choice([ops.cumsum, ops.sort])(t, self.rng.randrange(t.rank)))
        ]

    def pad(self, t):
        if t.rank == 0 or 4 * t.nelms > MAX_ELEMENTS:
            return []
        widths = [(0, 0)] * t.rank
        widths[self.rng.randrange(t.rank)] = (self.rng.randint(0, 1), self.rng.randint(0, 2))
        return [ops.pad(t, widths, self.rng.randint(-1, 1))]

    def window(self, t):
        """A convolution or a pool along the last axis, in a float dtype."""
        if t.rank < 2 or t.shape[-2] > 9:
            return []
        floats = [abele.float32, abele.float16, abele.bfloat16]
        dtype = self.rng.choice(floats) if self.dtype.is_int else self.dtype
        x = ops.cast(t % 3, dtype).reshape((-1, *t.shape[-2:]))
        size = self.rng.randint(1, min(3, t.shape[-1]))
        stride, padding = (self.rng.randint(1, 2),), (self.rng.randrange(size), 0)
        if self.rng.random() < 0.5:
            return [ops.cast(ops.max_pool(x, (size,), stride, padding), self.dtype)]
        weight = ops.cast(self.shaped((t.shape[-2], t.shape[-2], size)) % 3, dtype)
        return [ops.cast(ops.conv(x, weight, stride, padding, (1,)), self.dtype)]

    def write(self, t):
        t = self.rng.choice([t, self.rng.choice(self.tensors[:4])])
        if self.rng.random() < 0.5:
            return [ops.add_(t, self.partner(t))]
        return [ops.var_updates.copy_var_update_(t, self.shaped(t.shape))]

    def subgraph(self, arguments, outputs, steps=None):
        graph = abele.gir().create_empty_graph()
        with graph:
            inputs = [
                abele.graph_input(t.shape, t.dtype, by_ref=self.rng.random() < 0.4)
                for t in arguments
            ]
            inner = Generator(self.rng, inputs, self.depth + 1)
            # The larger size is past what the compiler inlines.
            inner.grow(steps or self.rng.choice([0, 3, 6, 25 if self.depth == 0 else 2]))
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

    def repeat(self, t, count=None):
        arguments = self.arguments(t)
        carried = arguments[: self.rng.randint(0, len(arguments))]
        graph = self.subgraph(arguments, lambda inner: [inner.shaped(a.shape) for a in carried])
        count = self.rng.randint(0, 3) if count is None else count
        return list(ops.repeat(graph, count, *arguments))

    def conditional(self, t):
        results = [self.pick() for _ in range(self.rng.randint(0, 2))]
        inputs = [self.arguments(t), self.arguments(self.pick())]
        branches = [
            self.subgraph(given, lambda inner: [inner.shaped(r.shape) for r in results])
            for given in inputs
        ]
        return list(ops.conditional(ops.max(t % 3) > 1, *branches, *inputs))

    def scan(self, t):
        """A scan whose function captures, and may write, a tensor of this graph."""
        if t.rank == 0 or t.shape[0] > 4:
            return []
        captured = self.pick()

        def step(carry, row):
            inner = Generator(self.rng, [carry, row, captured], self.depth + 1)
            inner.grow(self.rng.randint(0, 4))
            return inner.bounded(inner.shaped(carry.shape)), inner.shaped(row.shape)

        return list(ops.scan(step, self.pick(), t))

    def while_loop(self, t):
        """A repeat whose count is known only at run time."""
        return self.repeat(t, ops.abs(ops.sum(t) % 4))

    def gradients(self):
        arguments = [ops.cast(t % 7, abele.float64) for t in self.arguments(self.pick())]
        graph = self.subgraph(arguments, lambda inner: [inner.pick()], self.rng.randint(1, 10))
        forward = ops.call_with_info(graph, *arguments)
        grad = abele.transforms.autodiff(graph)
        seed = ops.cast(self.shaped(forward.outputs[0].shape) % 7, abele.float64)
        return ops.call(grad.graph, seed, inputs_dict=grad.inputs_dict(forward))


def run_on_both_devices(seed):
    """For each device, the outputs of two runs and then the variables."""
    rng = random.Random(seed)
    data = np.random.default_rng(seed)
    sizes = rng.choices(SIZES, k=3)
    if rng.random() < 0.1:
        sizes = [rng.choice([40, 270, 1100]), rng.choice([32, 99]), 1]

    dtype = rng.choice([np.int32, np.int32, np.int16, np.int64])

    def array():
        return data.integers(-9, 10, rng.sample(sizes, rng.randint(1, 3)), dtype=dtype)

    ir = abele.Ir()
    inputs = {}
    with ir.main_graph:
        variables = [abele.variable(array(), downcast=False) for _ in range(2)]
        generator = Generator(rng, [*variables, *(load(array(), inputs) for _ in range(2))])
        streams = []
        for _ in range(3):
            generator.grow(rng.randint(1, 8))
            streams += [store(generator.pick()) for _ in range(rng.randint(1, 2))]
        if rng.random() < 0.3:
            streams += [store(gradient) for gradient in generator.gradients()]

    def observe(device):
        session = abele.Session(ir, device)
        runs = [session.run(inputs, downcast_inputs=False) for _ in range(2)]
        return [run[s] for run in runs for s in streams] + [
            session.get_tensor_data(v) for v in variables
        ]

    return observe("cpu"), observe("reference")
