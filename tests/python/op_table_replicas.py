"""Cases for the collectives and the remote ops, on one replica.

`test_collectives.py` has the collectives on several.
"""

import functools
from functools import partial

import numpy as np

import abele
from abele import ops
from abele.ops import collectives
from op_table import ALL, FLOAT, NUMBERS, ROUNDING, add, cases_of, distinct, sample, typed_shapes


def add_collectives_of_one():
    def same(x, **_):
        return x

    def after_barrier(t):
        collectives.barrier()
        return t

    for shape, dtype in typed_shapes(ALL):
        x = sample(shape, dtype)
        add("barrier", after_barrier, same, [x])
        cases_of(collectives.broadcast, same)(x)
        cases_of(collectives.permute, same)(x, pairs=[(0, 0)])
        cases_of(collectives.permute, lambda x, **_: np.zeros_like(x))(x, pairs=[])
        cases_of(collectives.replica_sharded_slice, np.ravel)(x)
        cases_of(collectives.replicated_all_gather, np.atleast_1d)(x)
        if shape:
            cases_of(collectives.all_to_all, same)(x, split_axis=-1)
            cases_of(collectives.replicated_slice, lambda x: x[0] if len(x) == 1 else x)(x)
    for shape, dtype in typed_shapes(NUMBERS):
        x = sample(shape, dtype)
        cases_of(collectives.replicated_reduce_scatter, np.ravel)(x)
        for op in (collectives.replicated_all_reduce, collectives.replicated_all_reduce_):
            cases_of(op, same)(x)
            cases_of(op, lambda x, **_: x * x, ROUNDING)(x, op="square_add")


def add_local_reductions():
    meanings = {
        "add": partial(functools.reduce, np.add),
        "mul": partial(functools.reduce, np.multiply),
        "min": partial(functools.reduce, np.minimum),
        "max": partial(functools.reduce, np.maximum),
        "square_add": lambda xs: functools.reduce(np.add, map(np.square, xs)),
        "and": lambda xs: np.all(xs, axis=0).astype(xs[0].dtype),
        "or": lambda xs: np.any(xs, axis=0).astype(xs[0].dtype),
        "mean": partial(np.mean, axis=0),
    }

    def reduced(*xs, op):
        return [meanings[op](xs)] * len(xs)

    def copied(*xs, **_):
        return xs

    def case(function, meaning, arrays, **options):
        def build(*ts, op):
            return function(ts, op=op)

        add(function.__name__, build, meaning, arrays, ROUNDING, **options)

    for op in meanings:
        for shape, dtype in typed_shapes(FLOAT if op == "mean" else NUMBERS):
            arrays = [np.asarray(x) for x in distinct((3, *shape), dtype)]
            case(collectives.all_reduce, reduced, arrays, op=op)
    for shape in [(), (0,), (3, 9)]:
        for count in (1, 2):
            arrays = [sample(shape) for _ in range(count)]
            case(collectives.all_reduce, reduced, arrays, op="add")
            options = {"op": "add", "differentiable": False}
            case(collectives.all_reduce_identical_inputs, copied, arrays, **options)
            case(collectives.all_reduce_identical_grad_inputs, reduced, arrays, **options)


def add_remote_ops():
    def stored(x, y):
        buffer = abele.remote_buffer(x.shape, x.dtype, entries=3)
        ops.remote_store(buffer, 2, x)
        ops.remote_store(buffer, 0, y)
        return buffer

    def load(x, y):
        buffer = stored(x, y)
        return [ops.remote_load(buffer, offset) for offset in range(3)]

    def load_in_place(x, y):
        return ops.remote_load_(stored(x, y), 2, y), y

    def load_code(x):
        graph = abele.get_ir().create_graph(lambda t: -t, x)
        ops.remote_code_load(graph)
        return ops.call(graph, x)

    case = partial(add, differentiable=False)
    for shape, dtype in typed_shapes(ALL):
        arrays = [sample(shape, dtype), sample(shape, dtype)]
        for name in ("remote_load", "remote_store"):
            case(name, load, lambda x, y: (y, np.zeros_like(x), x), arrays)
        case("remote_load_", load_in_place, lambda x, _: (x, x), arrays)
    for shape in [(), (0,), (3, 9)]:
        add("remote_code_load", load_code, np.negative, [sample(shape)])


add_collectives_of_one()
add_local_reductions()
add_remote_ops()
