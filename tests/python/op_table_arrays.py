"""Cases for the ops that cut, join, order and index tensors."""

from functools import partial

import numpy as np

import abele
import references
from abele import ops
from op_table import (
    ALL,
    FLOAT,
    INTEGERS,
    NUMBERS,
    ROUNDING,
    SIZES,
    add,
    cases_of,
    distinct,
    halves,
    rng,
    sample,
    special,
)


def indices(shape, size, dtype=np.int32):
    """Signed ones count from either end."""
    lowest = -size if np.dtype(dtype).kind == "i" else 0
    return np.asarray(rng.integers(lowest, size, shape), dtype)


def add_slices():
    for op in (ops.slice, ops.slice_):
        case = cases_of(op, references.sliced)
        for bounds in [
            {}, {"start": 1}, {"stop": -1}, {"step": -1}, {"start": 2, "stop": 1},
            {"start": -99, "stop": 99, "axis": 1}, {"start": 7, "stop": 1, "step": -2, "axis": -1},
            {"start": [1, None], "stop": [None, 4]}, {"step": [3, -1], "axis": [1, 0]},
            {"start": 99, "stop": -99, "step": -1}, {"step": 2**62, "axis": 1},
        ]:  # fmt: skip
            case(sample((3, 9)), **bounds)
        for size in SIZES:
            case(sample((2, size + 2)), start=1, stop=-1, axis=1)
        for dtype in ALL:
            case(sample((3, 37), dtype), start=[1, 1], step=[1, 2])
        case(sample(()))
        case(sample((0, 3)), start=1, axis=1)

    subsample = cases_of(
        ops.subsample, lambda x, strides: references.sliced(x, step=strides or None)
    )
    for strides in (2, [2], [1, 4], [2, 2, 3], [], [5, 99]):
        subsample(sample((3, 5, 9)), strides=strides)

    def parts(x, splits, axis=0):
        return np.split(x, splits if isinstance(splits, int) else np.cumsum(splits)[:-1], axis)

    split = cases_of(ops.split, parts)
    for splits, axis in [(1, 0), (2, 0), (3, -1), ([1, 0, 17], 1), ([4], 0), ([3, 1, 0], 0)]:
        split(sample((4, 18)), splits=splits, axis=axis)
    split(sample((0, 3)), splits=2)
    for dtype in ALL:
        split(sample((34,), dtype), splits=2)


def add_joins():
    def listed(function):
        return lambda *xs, **options: function(xs, **options)

    for op in (ops.concat, ops.concat_):
        case = partial(add, op.__name__, listed(op), listed(np.concatenate))
        case([sample((3, 9))])
        case([sample((0,)), sample((0,))])
        case(map(sample, [(2, 9), (0, 9), (1, 9)]))
        case(map(sample, [(2, 1, 3), (2, 4, 3), (2, 2, 3)]), axis=-2)
        for size in SIZES:
            case(map(sample, [(2, size), (2, 3)]), axis=1)
        for dtype in ALL:
            case([sample((2, 17), dtype), sample((2, 5), dtype)], axis=1)

    stack = partial(add, "stack", listed(ops.stack), listed(np.stack))
    for shape, axis in [((), 0), ((0,), 1), ((3, 9), 0), ((3, 9), 1), ((3, 9), -1)]:
        stack([sample(shape) for _ in range(3)], axis=axis)
    for dtype in ALL:
        stack([sample((17,), dtype), sample((17,), dtype)], axis=1)


def add_rearrangements():
    def squeezed(x, axes):
        return np.squeeze(x, axes)

    def padded(x, pad_width, value=0):
        return np.pad(x, pad_width, constant_values=value)

    for op, meaning, name, choices in [
        (ops.squeeze, squeezed, "axes", [None, 1, (-2,), ()]),
        (ops.expand_dims, np.expand_dims, "axis", [0, -1, 3, (0, 4), (-1, 1), ()]),
        (ops.tile, np.tile, "reps", [2, (2, 3), (2, 1, 1, 2), (0, 1), ()]),
        (ops.flip, np.flip, "axis", [-1, 0, None, (0, 2), ()]),
        (ops.roll, np.roll, "shift", [1, -2, 0, 27, 100]),
        (ops.pad, padded, "pad_width", [1, 0, (1, 2), ((0, 1),), ((0, 1), (2, 0), (3, 4))]),
    ]:
        case = cases_of(op, meaning)
        for choice in choices:
            case(sample((3, 1, 9)), **{name: choice})
        first = {name: choices[0]}
        case(sample((0, 3)), **first)
        for dtype in ALL:
            case(sample((2, 17), dtype), **first)
        for size in SIZES if op in (ops.flip, ops.roll, ops.pad) else []:
            case(sample((size,)), **first)
    cases_of(ops.tile, np.tile)(sample(()), reps=(2, 3))
    for shift, axis in [(2, -1), ((1, -2), (0, 1)), (1, (0, 1)), ((1, 2), 1), ((1, 2), None)]:
        cases_of(ops.roll, np.roll)(sample((3, 9)), shift=shift, axis=axis)
    for dtype, value in [(FLOAT[0], -1.5), (INTEGERS[3], 2**62 + 1), (ALL[-1], True)]:
        cases_of(ops.pad, padded)(sample((2, 3), dtype), pad_width=1, value=value)

    def counted(start, stop=None, step=1, dtype=None):
        numbers = np.arange(*((0, start) if stop is None else (start, stop)), step)
        if dtype is None:
            return numbers if numbers.dtype == np.float64 else numbers.astype(np.int32)
        return numbers.astype(np.float64 if dtype.is_floating_point else dtype.as_numpy())

    arange = cases_of(ops.arange, counted, ROUNDING)
    for size in [0, -3, 2.5, *SIZES]:
        arange(start=size)
    for start, stop, step in [(2, 9, 3), (9, 2, -2), (2, 9, -1), (0, 1, 0.1), (1.0, -1, -0.25)]:
        arange(start=start, stop=stop, step=step)
    for dtype in NUMBERS:
        arange(start=3, stop=127, step=4, dtype=abele.dtype.as_dtype(dtype), result=dtype)
    arange(start=2**62, stop=2**62 + 3, dtype=abele.int64)


def add_orders():
    def index_of(extreme):
        return lambda x, dim=0, keepdim=False: extreme(x, dim, keepdims=keepdim).astype(np.int32)

    def argsort(x, axis=-1):
        return np.argsort(x, axis, stable=True).astype(np.int32)

    def cumsum(x, dim=0):
        return np.cumsum(x, dim, x.dtype)

    for case, axis_name in [
        (cases_of(ops.argmax, index_of(np.argmax)), "dim"),
        (cases_of(ops.argmin, index_of(np.argmin)), "dim"),
        (cases_of(ops.cumsum, cumsum, ROUNDING), "dim"),
        (cases_of(ops.sort, np.sort), "axis"),
        (cases_of(ops.argsort, argsort), "axis"),
    ]:
        for size in SIZES:
            case(distinct((2, size)), **{axis_name: 1})
        for dtype in NUMBERS:
            case(distinct((5, 17), dtype))
        for axis in (0, 1, -1):
            case(distinct((2, 3, 9)), **{axis_name: axis})
            case(halves((3, 5, 33)), **{axis_name: axis}, differentiable=False)
        case(
            np.float32([[1, np.nan, -np.inf, np.nan, np.inf]]),
            **{axis_name: 1},
            differentiable=False,
        )
        case(sample((0, 3)), **{axis_name: 1})
    for op, extreme in [(ops.argmax, np.argmax), (ops.argmin, np.argmin)]:
        cases_of(op, index_of(extreme))(special((9, 4)), dim=1, keepdim=True)
        cases_of(op, index_of(extreme))(sample((9,)))

    topk = partial(cases_of(ops.topk, references.topk), sorted=True)
    for largest in (True, False):
        for dtype in NUMBERS:
            topk(distinct((2, 17), dtype), k=5, axis=-1, largest=largest)
        for k, axis in [(0, 0), (1, 1), (3, 1), (2, 0)]:
            topk(distinct((2, 3, 5)), k=k, axis=axis, largest=largest)
        topk(halves((2, 65)), k=33, axis=1, largest=largest, differentiable=False)

    histogram = cases_of(ops.histogram, references.histogram)
    for absolute in (False, True):
        for dtype in NUMBERS:
            histogram(sample((5, 13), dtype), levels=[-1, 0.5, 1, 3], absolute_of_input=absolute)
        for shape in [(), (0,), (99,)]:
            histogram(halves(shape), levels=[-2, 0, 1.5], absolute_of_input=absolute)
    histogram(sample((9,)), levels=[], absolute_of_input=False)


def add_gathers():
    for op in (ops.gather, ops.tied_gather):
        case = cases_of(op, references.gather)
        for axis in (0, 1, -1):
            for shape in [(), (0,), (4,), (2, 3)]:
                case(sample((3, 4, 5)), indices(shape, 3), axis=axis)
            case(sample((3, 4, 5)), indices((2, 9), 9), axis=axis, zero_OOR=True)
    gather = cases_of(ops.gather, references.gather)
    for size in SIZES:
        gather(sample((3, size)), indices((4,), 3))
        gather(sample((5,)), indices((size,), 5))
    for dtype in ALL:
        gather(sample((5, 9), dtype), indices((7,), 5))
    for dtype in INTEGERS:
        gather(sample((300,)), indices((33,), 127, dtype))
        gather(sample((3, 2)), sample((33,), dtype), zero_OOR=True)
    gather(sample((0, 3)), indices((2,), 2), zero_OOR=True)

    grouped = cases_of(ops.groupedgather, references.groupedgather)
    for axis in (1, 2):
        for shape in [(3,), (3, 5), (3, 2, 2)]:
            grouped(sample((3, 4, 5)), indices(shape, 4), axis=axis, group_size=3)
    grouped(sample((2, 3, 9)), indices((2, 9), 9, np.uint32), axis=1, group_size=2, zero_OOR=True)
    grouped(sample((1, 3, 9), INTEGERS[0]), indices((1, 9), 3), axis=1, group_size=1)

    def along(x, at, axis=-1):
        return np.take_along_axis(x, at.astype(np.int64), axis)

    take = cases_of(ops.take_along_axis, along)
    for table, shape, axis in [
        ((9,), (17,), 0), ((3, 9), (3, 2), -1), ((3, 9), (5, 9), 0), ((3, 9), (1, 4), 1),
        ((1, 9), (3, 4), 1), ((2, 3, 4), (2, 5, 1), 1), ((3, 9), (3, 0), 1),
    ]:  # fmt: skip
        take(sample(table), indices(shape, table[axis]), axis=axis)
    for dtype, index_dtype in zip(ALL, INTEGERS * 2, strict=False):
        take(sample((3, 9), dtype), indices((3, 17), 9, index_dtype))

    def onehot(labels, values, num_classes, axis):
        return ops.onehot(labels, abele.constant(num_classes), values, axis)

    case = partial(add, "onehot", onehot, references.onehot)
    for shape, axis in [((), 0), ((0,), -1), ((2, 3), 0), ((2, 3), 1), ((2, 3), 2), ((2, 3), -2)]:
        case([indices(shape, 9), sample((2,))], num_classes=9, axis=axis)
    for dtype, index_dtype in zip(ALL, INTEGERS * 2, strict=False):
        case([indices((5,), 17, index_dtype), sample((2,), dtype)], num_classes=17, axis=-1)


def add_scatters():
    scatter = cases_of(ops.scatter, references.scatter)
    for table, shape, axis in [
        ((9,), (17,), 0), ((3, 9), (3, 4), -1), ((3, 9), (5, 9), 0), ((3, 9), (2, 4), 1),
        ((3, 9), (2, 4), 0), ((2, 3, 4), (2, 5, 3), 1), ((3, 9), (3, 0), 1), ((3, 9), (0, 2), 1),
    ]:  # fmt: skip
        scatter(sample(table), indices(shape, table[axis]), sample(shape), axis=axis)
    for dtype, index_dtype in zip(ALL, INTEGERS * 2, strict=False):
        scatter(sample((3, 9), dtype), indices((2, 9), 3, index_dtype), sample((2, 9), dtype))

    def reduce(data, at, initial=None, **options):
        return ops.scatter_reduce(data, at, initial_values=initial, **options)

    def by_rows(data, at, **options):
        return references.scatter_reduce(
            data, np.broadcast_to(at.reshape(-1, 1), data.shape), **options
        )

    for reduction in ("sum", "min", "max", "none"):
        case = partial(add, "scatter_reduce", reduce, tolerance=ROUNDING, reduction=reduction)
        meaning = references.scatter_reduce
        for dtype in NUMBERS:
            case(meaning, [distinct((4, 5), dtype), indices((4, 5), 3)], axis_size=3)
        for axis, shape in [(0, (3, 9)), (-1, (4, 3))]:
            case(meaning, [sample((4, 9)), indices((4, 9), 3), sample(shape)], axis=axis)
        case(meaning, [sample((0,)), indices((0,), 3)], axis_size=3)
        for shape in [(4,), (4, 1)]:
            case(by_rows, [sample((4, 9)), indices(shape, 3, np.uint32)], axis_size=5)
        exact = partial(reduce, enable_index_broadcast=False)
        arrays = [sample((4, 9)), indices((3, 2), 3)]
        add("scatter_reduce", exact, meaning, arrays, ROUNDING, reduction=reduction, axis_size=3)


def add_dynamic_slices():
    windows = [
        ((9,), [0], [3], [6]), ((9,), [0], [9], [0]), ((9,), [0], [0], [9]), ((5, 17), [0], [1], 2),
        ((3, 33), [-1], [17], [7]), ((3, 4, 9), [2, 0], [4, 2], [5, 1]), ((3, 0), [0], [2], [1]),
    ]  # fmt: skip
    typed = [(FLOAT[0], np.int32, window) for window in windows]
    typed += [(*dtypes, windows[4]) for dtypes in zip(ALL, INTEGERS * 2, strict=False)]
    for count, (dtype, index_dtype, (shape, axes, sizes, starts)) in enumerate(typed):
        x, index = sample(shape, dtype), np.array(starts, index_dtype)
        window = {"axes": axes, "sizes": sizes, "no_overlap": count % 2 == 0}
        cases_of(ops.dynamic_slice, references.dynamic_slice)(x, index, **window)
        update = sample(references.dynamic_slice(x, index, **window).shape, dtype)
        for op in (ops.dynamic_update, ops.dynamic_update_):
            cases_of(op, references.dynamic_update)(x, index, update, **window)


def add_einsums():
    def spelt(einsum):
        return lambda *xs, equation: einsum(equation, *xs)

    case = partial(add, "einsum", spelt(ops.einsum), spelt(np.einsum), tolerance=ROUNDING)
    for equation, *shapes in [
        ("", ()), ("i", (9,)), ("ji", (3, 9)), ("ij->", (3, 9)), ("ii", (5, 5)), ("ii->i", (5, 5)),
        ("iji->j", (3, 2, 3)), ("iii->i", (3, 3, 3)), ("i,i", (17,), (17,)), ("i,j", (3,), (9,)),
        (",ij", (), (3, 9)), ("ij,jk", (3, 5), (5, 9)), ("ij, kj -> ki", (3, 5), (9, 5)),
        ("ij,ij->ij", (3, 9), (3, 9)), ("ij,ij->i", (3, 9), (1, 9)), ("ij,jk", (3, 1), (5, 2)),
        ("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4)), ("ij,kl->ik", (3, 2), (4, 5)),
        ("...ij,...jk", (2, 1, 3, 4), (3, 4, 2)), ("i...->...", (3, 2, 4)),
        ("Ba", (2, 3)), ("ij,jk,kl->li", (2, 3), (3, 4), (4, 5)), ("i,i,i->", (5,), (5,), (5,)),
        ("aB,Bc", (2, 3), (3, 4)), ("ij,jk", (2, 0), (0, 3)), ("ii,ij->j", (3, 3), (3, 9)),
    ]:  # fmt: skip
        case(map(sample, shapes), equation=equation)
    for dtype in NUMBERS:
        case([sample((3, 5), dtype), sample((9, 5), dtype)], equation="ij,kj->ik")


add_slices()
add_joins()
add_rearrangements()
add_orders()
add_gathers()
add_scatters()
add_dynamic_slices()
add_einsums()
