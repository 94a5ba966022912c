"""Cases for every public op: how to build it, what it means, and the arrays to try.

`test_ops.py` imports every `op_table*.py`, and the others put their cases in `TABLE` with `add`.
A meaning gets floats as float64. Where it gives float64, the op must give the dtype of its first
float operand, or `result` if that is passed. Tolerances are stated for float32, and scaled.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np

import abele
import references
from abele import ops
from abele.ops import var_updates
from streaming import as_tuple

FLOAT = [np.dtype(each) for each in (np.float32, np.float64, np.float16, ml_dtypes.bfloat16)]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = FLOAT + INTEGERS
ALL = [*NUMBERS, np.dtype(bool)]

# Sizes on each side of the vector widths, for 4-byte and for 1-byte elements.
SIZES = [1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65]
SHAPES = [(), (0,), (3, 0), (3, 9), (2, 3, 17), (2, 1, 3, 5), *((size,) for size in SIZES)]
BROADCASTS = [
    ((3, 9), ()), ((), (33,)), ((3, 17), (17,)), ((5, 1), (5, 9)), ((7, 1), (1, 9)),
    ((2, 1, 8), (3, 1)), ((0, 3), (1, 3)), ((2, 3, 1, 7), (3, 2, 1)),
]  # fmt: skip

# These end in "_" but overwrite nothing.
VIEWS = {"reshape_", "flatten_", "transpose_", "slice_", "concat_", "detach_"}

EXACT = {"rtol": 0, "atol": 0}
FOUR_ULP = {"rtol": 4 * 2.0**-23, "atol": 0}
# For formulas and sums of up to a few hundred terms, each of about unit size.
ROUNDING = {"rtol": 1e-5, "atol": 1e-5}


def is_float(dtype):
    """NumPy's `kind` does not know the types of ml_dtypes."""
    return "float" in dtype.name


def scaled(tolerance, dtype):
    """A tolerance for float32, as one for `dtype`. Narrow floats may round a few times."""
    eps = float(ml_dtypes.finfo(dtype).eps)
    if dtype.itemsize >= 4:
        return {key: value * eps / 2.0**-23 for key, value in tolerance.items()}
    return {key: value and max(value, 2 * eps) for key, value in tolerance.items()}


@dataclass(frozen=True)
class Case:
    build: Callable
    meaning: Callable
    arrays: tuple
    tolerance: dict
    # False where the op has no gradient, or one that is not the derivative of its value.
    differentiable: bool
    result: np.dtype | None = None

    def __str__(self):
        types = ", ".join(f"{array.dtype}{list(array.shape)}" for array in self.arrays)
        return f"{types} {getattr(self.build, 'keywords', '')}"

    def wide_arrays(self):
        return [x.astype(np.float64) if is_float(x.dtype) else x for x in self.arrays]

    def dtype_for(self, wide):
        """The dtype that the op must give where its meaning gives `wide`."""
        if wide.dtype != np.float64:
            return wide.dtype
        floats = (x.dtype for x in self.arrays if is_float(x.dtype))
        return next(floats, FLOAT[0]) if self.result is None else np.dtype(self.result)

    def expected(self, arrays):
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in as_tuple(self.meaning(*arrays))]


TABLE = defaultdict(list)
rng = np.random.default_rng(0)


def add(
    name, build, meaning, arrays, tolerance=EXACT, *, differentiable=True, result=None, **options
):
    """Adds a case. `options` go to both functions."""
    build, meaning = partial(build, **options), partial(meaning, **options)
    TABLE[name].append(Case(build, meaning, tuple(arrays), tolerance, differentiable, result))


def sample(shape, dtype=FLOAT[0]):
    """Integers mix the extremes of their dtype with small values, which tie and are often 0."""
    if is_float(dtype):
        magnitudes = rng.uniform(0.25, 2, shape)
        return np.asarray(magnitudes * rng.choice([-1, 1], shape), dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    small = rng.integers(max(low, -3), 4, shape, dtype)
    large = rng.integers(low, high, shape, dtype, endpoint=True)
    extreme = rng.choice(np.array([low, high], dtype), shape)
    return np.asarray(np.choose(rng.choice([0, 0, 1, 2], shape), [small, large, extreme]), dtype)


def positive(shape, dtype=FLOAT[0]):
    return np.asarray(np.abs(sample(shape, dtype)))


def distinct(shape, dtype=FLOAT[0]):
    """Without ties, in any float dtype, so that what goes by order has a derivative."""
    count = math.prod(shape)
    if not is_float(dtype):
        return sample(shape, dtype)
    assert count <= 512 or dtype.itemsize >= 4
    return ((rng.permutation(count) - count // 2) / 64).astype(dtype).reshape(shape)


def halves(shape, dtype=FLOAT[0]):
    """Whole numbers and halves, where rounding and division have their edges."""
    return np.asarray(rng.integers(-9, 10, shape) / 2, dtype)


def special(shape, dtype=FLOAT[0]):
    values = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.5, -2, float(ml_dtypes.finfo(dtype).max)]
    return np.asarray(rng.choice(values, shape), dtype)


def cases_of(op, meaning, tolerance=EXACT):
    """A function that adds a case of `op`, given its arrays and the options of `add`."""
    name = op.__name__
    if name.endswith("_") and name not in VIEWS:
        op, meaning = overwriting(op), twice(meaning)
    return lambda *arrays, **options: add(name, op, meaning, arrays, tolerance, **options)


def typed_shapes(dtypes):
    """Every shape for the first dtype, and for the others one that ends in part of a vector."""
    first, *others = dtypes
    return [(shape, first) for shape in SHAPES] + [((5, 13), dtype) for dtype in others]


def overwriting(op):
    """Gives the first operand too, to show that it was written."""
    return lambda target, *rest, **options: (op(target, *rest, **options), target)


def twice(meaning):
    return lambda *arrays, **options: (meaning(*arrays, **options),) * 2


def elementwise(op, meaning, dtypes, arity=1, *, tolerance=EXACT, draw=sample, **options):
    case = partial(cases_of(op, meaning, tolerance), **options)
    for shape, dtype in typed_shapes(dtypes):
        case(*(draw(shape, dtype) for _ in range(arity)))
    if arity != 2 or hasattr(var_updates, op.__name__):
        return
    for shapes in BROADCASTS:
        if not op.__name__.endswith("_") or np.broadcast_shapes(*shapes) == shapes[0]:
            case(*map(draw, shapes))


def at_edges(op, meaning, arity=1, tolerance=EXACT):
    for draw in (halves, special):
        for dtype in FLOAT:
            arrays = (draw((99,), dtype) for _ in range(arity))
            cases_of(op, meaning, tolerance)(*arrays, differentiable=False)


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


def add_updates():
    for op, meaning, arity, factors in [
        (ops.scaled_add, lambda x, y, a, b: a * x + b * y, 2, {"a": 0.9, "b": -0.3}),
        (ops.scaled_add_, lambda x, y, a, b: a * x + b * y, 2, {"a": 0.9, "b": -0.3}),
        (var_updates.accumulate_, lambda t, x, f: t + f * x, 2, {"f": -0.3}),
        (var_updates.accumulate_square_, lambda t, x, f: t + f * x * x, 2, {"f": 0.3}),
        (
            var_updates.accumulate_moving_average_,
            lambda t, x, f: f * t + (1 - f) * x,
            2,
            {"f": 0.9},
        ),
        (
            var_updates.accumulate_moving_average_square_,
            lambda t, x, f: f * t + (1 - f) * x * x,
            2,
            {"f": 0.9},
        ),
        (var_updates.accumulator_scale_, lambda t, f: f * t, 1, {"f": 0.3}),
    ]:
        elementwise(op, meaning, FLOAT, arity, tolerance=ROUNDING, **factors)
        # The factors may be tensors too.
        arrays = [sample((3, 9)) for _ in range(arity)] + [sample(()) for _ in factors]
        add(op.__name__, op, meaning, arrays, ROUNDING)
    for op in (ops.scaled_add, ops.scaled_add_, var_updates.accumulate_):
        elementwise(op, np.add, NUMBERS, 2)
    elementwise(var_updates.copy_var_update_, lambda _, x: x, ALL, 2)
    elementwise(var_updates.accumulator_zero_, np.zeros_like, NUMBERS)
    mixed = [sample((9,)), sample((9,), INTEGERS[0])]
    add("accumulate_", var_updates.accumulate_, np.add, mixed)

    for dtype in FLOAT[1:]:
        add(
            "accumulate_",
            var_updates.accumulate_,
            np.add,
            [sample((9,)), sample((9,), dtype)],
            ROUNDING,
        )

    mean = cases_of(
        var_updates.accumulate_mean_, lambda t, x, step: (step * t + x) / (step + 1), ROUNDING
    )
    for dtype in FLOAT:
        for step in (np.float32(0), np.float32(3), np.int32(2)):
            mean(sample((3, 9), dtype), sample((3, 9), dtype), np.asarray(step))
    mean(sample((33,)), sample((33,)), step=4)

    sparse = cases_of(var_updates.sparse_accumulate_, references.sparse_accumulate, ROUNDING)
    for dtype in NUMBERS:
        sparse(sample((3, 9), dtype), sample((5, 9), dtype), np.int32([0, -1, 2, 0, 0]))
    for dtype in INTEGERS:
        indices = rng.integers(4, size=(2, 3), dtype=dtype)
        sparse(sample((3, 4, 2)), sample((3, 2, 3, 2)), indices, axis=-2, f=0.5)
    sparse(sample((3, 9)), sample((9,)), np.array(1, np.int32))
    sparse(sample((3, 9)), sample((0, 9)), np.zeros(0, np.int32))
    sparse(sample((0, 9)), sample((0, 9)), np.zeros(0, np.int32))


def add_optimizers():
    def stepping(updater):
        """Gives the time step too, to show that it was advanced."""
        return lambda *xs, **options: (updater(*xs, **options), xs[3])

    def stepped(meaning):
        return lambda *xs, **options: (meaning(*xs, **options), xs[3] + 1)

    for op, meaning, betas in [
        (var_updates.adam_updater, references.adam_updater, {"beta1": 0.9, "beta2": 0.999}),
        (var_updates.lamb_updater, references.adam_updater, {"beta1": 0.0, "beta2": 0.5}),
        (var_updates.adamax_updater, references.adamax_updater, {}),
    ]:
        moments, weight = [sample((3, 9)), positive((3, 9))], sample((3, 9))
        for step in (np.float32(0), np.float32(3), np.int32(1000), np.uint32(1)):
            arrays = [*moments, weight, np.asarray(step)]
            add(
                op.__name__,
                stepping(op),
                stepped(meaning),
                arrays,
                ROUNDING,
                weight_decay=0.01,
                **betas,
            )
        if betas:
            case = cases_of(op, meaning, ROUNDING)
            for shape, dtype in typed_shapes(FLOAT):
                case(sample(shape, dtype), positive(shape, dtype))
            case(*moments, weight, weight_decay=0.01, epsilon=0.125)

    def with_tensors(updater):
        names = ("weight_decay", "beta1", "beta2", "epsilon")
        return lambda *xs: updater(*xs[:4], **dict(zip(names, xs[4:], strict=True)))

    scalars = [np.array(number, np.float32) for number in (2, 0.01, 0.75, 0.875, 0.001)]
    functions = map(with_tensors, (var_updates.adam_updater, references.adam_updater))
    add("adam_updater", *functions, [*moments, weight, *scalars], ROUNDING)

    trusted = cases_of(var_updates.adam_var_update, references.adam_var_update, ROUNDING)
    for dtype in FLOAT:
        trusted(sample((3, 9), dtype), sample((3, 9), dtype), positive(()), positive(()))
    for r1, r2, limit in [(9, 4, 2), (9, 4, 10), (0, 4, 2), (9, 0, 2), (9, 4, 0)]:
        arrays = sample((17,)), sample((17,))
        trusted(*arrays, r1=r1, r2=r2, learning_rate=0.1, max_weight_norm=limit)
        scalars = (np.array(number, np.float32) for number in (r1, r2, 0.1, limit))
        trusted(*arrays, *scalars, differentiable=0 not in (r1, r2, limit))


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
            add(
                "while_loop",
                while_loop,
                stepped,
                arrays,
                ROUNDING,
                count=count,
                differentiable=False,
            )
        for build in (conditional, conditional_with_info):
            for condition in (np.array(True), np.array(False)):
                add(build.__name__, build, chosen, [condition, *arrays], ROUNDING)
        rows = sample((3, *shape), dtype)
        add("scan", scan, scanned, [arrays[0], rows], ROUNDING)
    cases_of(ops.print_tensor, lambda x, **_: x)(sample((3, 9)), print_self=False)


add_unary_ops()
add_binary_ops()
add_selections_and_casts()
add_shape_ops()
add_reductions()
add_matmuls()
add_losses()
add_updates()
add_optimizers()
add_program_ops()
