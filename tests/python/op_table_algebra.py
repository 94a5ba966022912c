"""Cases for reshaping, reductions, matmuls and losses."""

from functools import partial

import numpy as np

import abele
import references
from abele import ops
from op_table import (
    ALL,
    BROADCASTS,
    EXACT,
    FLOAT,
    INTEGERS,
    NUMBERS,
    ROUNDING,
    SIZES,
    add,
    cases_of,
    distinct,
    is_float,
    positive,
    rng,
    sample,
    typed_shapes,
)


def add_shape_ops():
    reshapes = [((), (1, 1)), ((1,), ()), ((6, 7), (-1, 3)), ((33,), (3, 11)), ((2, 3, 8), (6, 8))]
    transposes = [
        ((), None), ((9,), None), ((0, 3), None), ((8, 8), None), ((7, 33), None),
        ((2, 3, 9), None), ((2, 3, 9), (1, 0, 2)), ((2, 3, 9), (2, 0, 1)), ((3, 9), (0, 1)),
    ]  # fmt: skip
    for suffix in ("", "_"):
        reshape, flatten, transpose = (
            getattr(ops, name + suffix) for name in ("reshape", "flatten", "transpose")
        )
        for before, after in reshapes:
            add(reshape.__name__, reshape, np.reshape, [sample(before)], shape=after)
        for shape, dtype in typed_shapes(ALL):
            add(flatten.__name__, flatten, np.ravel, [sample(shape, dtype)])
        for shape, order in transposes:
            build = partial(transpose, permutation=order)
            add(transpose.__name__, build, partial(np.transpose, axes=order), [sample(shape)])
        for dtype in ALL:
            add(transpose.__name__, transpose, np.transpose, [sample((9, 17), dtype)])

    for shapes in BROADCASTS:
        for before in shapes:
            after = np.broadcast_shapes(*shapes)
            add("broadcast_to", ops.broadcast_to, np.broadcast_to, [sample(before)], shape=after)


def add_reductions():
    selections = [
        ((), None), ((3, 9), None), ((3, 9), -1), ((2, 3, 9), 1), ((2, 3, 9), (0, 2)),
        ((2, 3, 9), (0, 1)), ((2, 3, 2, 5), (3, 1)), ((0, 9), 1),
        ((3, 9), ()),
    ]  # fmt: skip
    sizes = [((3, size), axis) for size in SIZES for axis in (0, 1)]

    def wrapping(reduce, of=np.copy):
        return lambda x, **options: reduce(of(x), dtype=x.dtype, **options)

    def then(finish, meaning):
        return lambda x, **options: finish(meaning(x, **options))

    def near_one(shape, dtype=FLOAT[0]):
        x = sample(shape, dtype)
        return np.asarray(np.sign(x) + x / 16, dtype) if is_float(dtype) else x

    total, squares = wrapping(np.sum), wrapping(np.sum, np.square)
    for op, meaning, dtypes, tolerance, draw in [
        (ops.sum, total, NUMBERS, ROUNDING, sample),
        (ops.mean, np.mean, FLOAT, ROUNDING, sample),
        (ops.max, np.max, NUMBERS, EXACT, distinct),
        (ops.min, np.min, NUMBERS, EXACT, distinct),
        (ops.median, references.median, NUMBERS, EXACT, distinct),
        (ops.prod, wrapping(np.prod), NUMBERS, ROUNDING, near_one),
        (ops.l1, wrapping(np.sum, np.abs), NUMBERS, ROUNDING, sample),
        (ops.sumsquare, squares, NUMBERS, ROUNDING, sample),
        (ops.l2, then(np.sqrt, squares), FLOAT, ROUNDING, sample),
        (ops.logsum, then(np.log, total), FLOAT, ROUNDING, positive),
        (ops.logsumexp, then(np.log, wrapping(np.sum, np.exp)), FLOAT, ROUNDING, sample),
    ]:
        case = cases_of(op, meaning, tolerance)
        # The others are built on these, and share their kernels' handling of sizes.
        is_primitive = op in (ops.sum, ops.max, ops.min, ops.prod)
        for index, (shape, axis) in enumerate(selections + (sizes if is_primitive else [])):
            case(draw(shape), axis=axis, keepdims=index % 3 == 1)
        for dtype in dtypes:
            for axis in (None, 0, 1):
                case(draw((3, 17), dtype), axis=axis)
        case(np.array([[1, np.nan, 2], [1, 3, 2]], np.float32), axis=1, differentiable=False)
        if op not in (ops.mean, ops.max, ops.min, ops.median):
            case(draw((3, 0)), axis=1, differentiable=False)
    cases_of(ops.prod, np.prod, ROUNDING)(np.float32([[0, 2, 3], [0, 0, 3], [1, 2, 3]]), axis=1)
    extremes = np.float32([[1000, 1000], [-1000, -1001], [-np.inf, -np.inf], [np.inf, 0]])
    add(
        "logsumexp",
        ops.logsumexp,
        np.logaddexp.reduce,
        [extremes],
        ROUNDING,
        axis=1,
        differentiable=False,
    )
    for shape, dtype in typed_shapes(FLOAT):
        case = cases_of(ops.lamb_square, squares, ROUNDING)
        case(sample(shape, dtype), result=np.float32)

    for op, meaning in [
        (ops.softmax, references.softmax),
        (ops.log_softmax, references.log_softmax),
    ]:
        case = partial(add, op.__name__, op, meaning, tolerance=ROUNDING)
        for shape in [(9,), (0, 3), (3, 0), *((3, size) for size in SIZES)]:
            case([sample(shape)])
        for axis in (0, 1, -2):
            case([sample((2, 3, 9))], axis=axis)
        for dtype in FLOAT[1:]:
            case([sample((3, 17), dtype)])


def add_matmuls():
    def widened_matmul(dtype, a, b, **_):
        return np.matmul(a, b, dtype=np.float64 if is_float(dtype) else dtype)

    operands = [
        ((9,), (9,)), ((9,), (9, 7)), ((7, 9), (9,)), ((2, 3, 9), (9,)), ((9,), (2, 9, 3)),
        ((2, 3, 5), (5, 9)), ((3, 5), (2, 5, 9)), ((2, 3, 5), (2, 5, 9)),
        ((2, 1, 3, 4), (3, 4, 5)), ((2, 0), (0, 3)), ((0, 2), (2, 3)), ((2, 3), (3, 0)),
        ((70, 40), (40, 130)),
        *(((3, 5), (5, size)) for size in SIZES),
        *(((size, 3), (3, 9)) for size in SIZES[:6]),
        *(((2, size), (size, 3)) for size in SIZES),
    ]  # fmt: skip
    for shapes in operands:
        add("matmul", ops.matmul, np.matmul, map(sample, shapes), ROUNDING)
    for dtype in INTEGERS:
        add("matmul", ops.matmul, np.matmul, [sample((3, 7), dtype), sample((7, 33), dtype)])
    for dtype in FLOAT[1:]:
        for shapes in [((3, 7), (7, 33)), ((2, 3, 5), (2, 5, 9))]:
            add("matmul", ops.matmul, np.matmul, [sample(each, dtype) for each in shapes], ROUNDING)
    for given, wanted in [(FLOAT[2], FLOAT[0]), (FLOAT[0], FLOAT[2]), (INTEGERS[0], INTEGERS[2])]:
        cases_of(ops.matmul, partial(widened_matmul, wanted), ROUNDING)(
            sample((3, 7), given),
            sample((7, 9), given),
            output_type=abele.dtype.as_dtype(wanted),
            result=wanted,
        )
    for product, shapes in [
        (lambda a, b: a.T @ b, [(7, 9), (7, 17)]),
        (lambda a, b: a @ b.T, [(9, 7), (17, 7)]),
        (lambda a, b: a.T @ b.T, [(7, 9), (17, 7)]),
    ]:
        add("matmul", product, product, map(sample, shapes), ROUNDING)


def add_decompositions():
    def values_and_product(x):
        """The signs of the eigenvectors are free."""
        values, vectors = ops.eigh(x)
        return values, ops.einsum("...ik,...k,...jk->...ij", vectors, values, vectors)

    def meaning(x):
        symmetric = (x + x.swapaxes(-1, -2)) / 2
        return np.linalg.eigvalsh(symmetric), symmetric

    for shape, dtype in [((1, 1), FLOAT[0]), ((2, 5, 5), FLOAT[0]), ((4, 4), FLOAT[1])]:
        arrays = [sample(shape, dtype)]
        add("eigh", values_and_product, meaning, arrays, ROUNDING, differentiable=False)


def add_losses():
    def case(op, shape, label_dtype=np.int32, dtype=FLOAT[0], **options):
        labels = rng.integers(shape[-1], size=shape[:-1]).astype(label_dtype)
        if "ignore_index" in options:
            labels.flat[:2] = options["ignore_index"], 0
        x = sample(shape, dtype)
        if op is not ops.cross_entropy and not options.get("log_prob"):
            x = references.softmax(x.astype(np.float64) / 2).astype(dtype)
        add(op.__name__, op, getattr(references, op.__name__), [x, labels], ROUNDING, **options)

    for op in (ops.cross_entropy, ops.nll_loss, ops.nll_loss_with_softmax_grad):
        for shape in [(9,), (2, 3, 7), (33, 3), *((3, size) for size in SIZES)]:
            case(op, shape)
        for dtype in INTEGERS:
            case(op, (5, 9), dtype)
        for dtype in FLOAT[1:]:
            case(op, (5, 9), dtype=dtype)
        for reduction in ("mean", "sum", "none"):
            case(op, (5, 9), reduction=reduction)
            case(op, (5, 9), reduction=reduction, ignore_index=2)
            case(op, (5, 9), reduction=reduction, ignore_index=-100)
    case(ops.cross_entropy, (5, 9), label_smoothing=0.1)
    case(ops.cross_entropy, (5, 9), label_smoothing=0.25, ignore_index=1, reduction="sum")
    case(ops.nll_loss, (5, 9), log_prob=True)
    case(ops.nll_loss_with_softmax_grad, (5, 9), loss_grad=0.5)


add_shape_ops()
add_reductions()
add_matmuls()
add_decompositions()
add_losses()
