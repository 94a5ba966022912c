"""Cases for elementwise ops."""

import functools
from functools import partial

import numpy as np

import abele
import references
from abele import ops
from op_table import (
    ALL,
    FLOAT,
    FOUR_ULP,
    INTEGERS,
    NUMBERS,
    ROUNDING,
    add,
    at_edges,
    cases_of,
    distinct,
    elementwise,
    halves,
    is_float,
    positive,
    sample,
    special,
    typed_shapes,
)


def add_unary_ops():
    for op in (ops.identity, ops.io_tile_copy):
        elementwise(op, np.copy, ALL)
    cases_of(ops.ipu_copy, lambda x, **_: x)(sample((3, 9)), destination=1, source=0)
    for op in (ops.detach, ops.detach_):
        elementwise(op, np.copy, ALL, differentiable=False)
    for op in (ops.logical_not, ops.isnan, ops.isinf, ops.isfinite):
        elementwise(op, getattr(np, op.__name__), ALL)
        at_edges(op, getattr(np, op.__name__))

    def off_the_steps(shape, dtype):
        x = sample(shape, dtype)
        return np.asarray(np.floor(8 * x) / 2 + 0.125, dtype) if is_float(dtype) else x

    for op, meaning in [
        (ops.negate, np.negative), (ops.abs, np.abs), (ops.sign, np.sign), (ops.floor, np.floor),
        (ops.ceil, np.ceil), (ops.round, np.round), (ops.relu, lambda x: np.maximum(x, 0)),
        (ops.relu_, lambda x: np.maximum(x, 0)),
    ]:  # fmt: skip
        elementwise(op, meaning, NUMBERS, draw=off_the_steps)
        at_edges(op, meaning)

    elementwise(ops.sqrt, np.sqrt, FLOAT, draw=positive)
    for op, meaning, draw in [
        (ops.log, np.log, positive), (ops.log2, np.log2, positive), (ops.log1p, np.log1p, positive),
        (ops.rsqrt, lambda x: x**-0.5, positive), (ops.exp, np.exp, sample),
        (ops.exp_, np.exp, sample), (ops.expm1, np.expm1, sample), (ops.tanh, np.tanh, sample),
        (ops.erf, references.erf, sample), (ops.sigmoid, references.sigmoid, sample),
        (ops.swish, references.swish, sample), (ops.swish_, references.swish, sample),
    ]:  # fmt: skip
        elementwise(op, meaning, FLOAT, tolerance=FOUR_ULP, draw=draw)
    for op in (ops.sin, ops.cos):
        elementwise(op, getattr(np, op.__name__), FLOAT, tolerance={"rtol": 0, "atol": 2e-7})
    for op in (ops.gelu, ops.gelu_, ops.geluerf, ops.geluerf_):
        meaning = getattr(references, op.__name__.removesuffix("_"))
        elementwise(op, meaning, FLOAT, tolerance={"rtol": 1e-6, "atol": 2e-7})
    for dtype in FLOAT[:2]:
        tail = np.linspace(-9, 0, 65, dtype=dtype)
        cases_of(ops.geluerf, references.geluerf, {"rtol": 1e-5, "atol": 0})(tail)


def add_binary_ops():
    for op, meaning in [
        (ops.add, np.add), (ops.add_, np.add), (ops.sub, np.subtract), (ops.mul, np.multiply),
        (ops.div, references.divide), (ops.maximum, np.maximum), (ops.minimum, np.minimum),
    ]:  # fmt: skip
        elementwise(op, meaning, NUMBERS, 2)
        at_edges(op, meaning, 2)
    for op in [
        ops.equal, ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal,
        ops.logical_and, ops.logical_or,
    ]:  # fmt: skip
        elementwise(op, getattr(np, op.__name__), ALL, 2)
        at_edges(op, getattr(np, op.__name__), 2)

    for op in (ops.fmod, ops.remainder, ops.floor_divide):
        meaning = getattr(np, op.__name__)
        case = cases_of(op, meaning)
        elementwise(op, meaning, [*FLOAT[:2], *INTEGERS], 2)
        for dtype in FLOAT:
            # Narrow floats often divide each other exactly, and there these ops jump.
            case(sample((65,), dtype), sample((65,), dtype), differentiable=False)
            case(halves((99,), dtype), halves((99,), dtype), differentiable=False)
            case(special((99,), dtype), np.full(99, -np.inf, dtype), differentiable=False)
            case(special((99,), dtype), np.zeros(99, dtype), differentiable=False)

    power = cases_of(ops.pow, references.power, FOUR_ULP)
    for shape, dtype in typed_shapes(FLOAT):
        power(positive(shape, dtype), sample(shape, dtype))
    for dtype in INTEGERS:
        power(sample((65,), dtype), sample((65,), dtype))
    power(positive((5, 1)), sample((9,)))
    power(halves((99,)), halves((99,)), differentiable=False)
    for e in (2, 3, 4, 5, -1, 0, 2.0):
        cases_of(ops.pow, lambda x, e: x**e, FOUR_ULP)(sample((17,)), e=e)
    cases_of(ops.pow, lambda x, e: x**e)(sample((17,), INTEGERS[2]), e=3)

    def clipped(x, min=None, max=None):
        return np.clip(x, min, max)

    elementwise(ops.clip, clipped, FLOAT, draw=distinct, min=-31 / 128, max=13 / 128)
    elementwise(ops.clip, clipped, INTEGERS, min=1, max=100)
    clip = cases_of(ops.clip, clipped)
    for bounds in ({}, {"min": 1}, {"max": 1}, {"min": 2, "max": 1}):
        for x in (special((33,)), sample((33,), INTEGERS[3]), sample((33,), INTEGERS[7])):
            clip(x, **bounds, differentiable=False)
    clip(sample((3, 9)), -positive((9,)), positive(()))

    for op in (ops.increment_mod, ops.increment_mod_):
        case = cases_of(op, references.increment_mod, ROUNDING)
        for dtype in NUMBERS:
            case(distinct((33,), dtype), increment=3.01 if is_float(dtype) else 3, modulus=7)
        case(sample(()), increment=0.25, modulus=-1.5)
        case(sample((33,), INTEGERS[2]), increment=-1, modulus=5)
        case(sample((33,), INTEGERS[4]), increment=200, modulus=256)

    for op, pairwise in [(ops.maximum, np.maximum), (ops.minimum, np.minimum)]:
        for shapes in [[(9,)], [(3, 1), (9,), (2, 3, 9)]]:
            fold = partial(lambda *xs, pairwise: functools.reduce(pairwise, xs), pairwise=pairwise)
            add(op.__name__, op, fold, map(sample, shapes))


def add_selections_and_casts():
    for shape, dtype in typed_shapes(ALL):
        arrays = [sample(shape, ALL[-1]), sample(shape, dtype), sample(shape, dtype)]
        add("where", ops.where, np.where, arrays)
    add("where", ops.where, np.where, [sample((3, 1), INTEGERS[0]), sample((9,)), sample(())])

    for source in ALL:
        for target in ALL:
            x = sample((33,), source)
            build = partial(ops.cast, data_type=abele.dtype.as_dtype(target))
            meaning = np.copy if source == target else partial(references.cast, dtype=target)
            x = (x * 100).astype(source) if is_float(source) else x
            add("cast", build, meaning, [x], result=target)


add_unary_ops()
add_binary_ops()
add_selections_and_casts()
