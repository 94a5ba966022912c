"""Cases for every public op: how to build it, what it means, and the arrays to try."""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import abele
import references
from abele import ops
from abele.ops import var_updates
from streaming import as_tuple

FLOAT = [np.dtype(np.float32)]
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

EXACT = {"rtol": 0, "atol": 0}
FOUR_ULP = {"rtol": 4 * 2.0**-23, "atol": 0}
# For formulas and sums of up to a few hundred terms, each of about unit size.
ROUNDING = {"rtol": 1e-5, "atol": 1e-5}


@dataclass(frozen=True)
class Case:
    build: Callable
    meaning: Callable
    arrays: tuple
    tolerance: dict
    # False where the op has no gradient, or one that is not the derivative of its value.
    differentiable: bool

    def __str__(self):
        types = ", ".join(f"{array.dtype}{list(array.shape)}" for array in self.arrays)
        return f"{types} {getattr(self.build, 'keywords', '')}"

    def wide_arrays(self):
        return [x.astype(np.float64) if x.dtype.kind == "f" else x for x in self.arrays]

    def expected(self, arrays):
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in as_tuple(self.meaning(*arrays))]


TABLE = defaultdict(list)
rng = np.random.default_rng(0)


def add(name, build, meaning, arrays, tolerance=EXACT, *, differentiable=True, **options):
    """Adds a case. `options` go to both functions."""
    build, meaning = partial(build, **options), partial(meaning, **options)
    TABLE[name].append(Case(build, meaning, tuple(arrays), tolerance, differentiable))


def sample(shape, dtype=FLOAT[0]):
    """Integers mix the extremes of their dtype with small values, which tie and are often 0."""
    if dtype.kind == "f":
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


def typed_shapes(dtypes):
    """Every shape for the first dtype, and a short and a long one for the others."""
    first, *others = dtypes
    return [(shape, first) for shape in SHAPES] + [
        (shape, dtype) for dtype in others for shape in [(3, 7), (65,)]
    ]


def overwriting(op):
    """Gives the first operand too, to show that it was written."""
    return lambda target, *rest, **options: (op(target, *rest, **options), target)


def twice(meaning):
    return lambda *arrays, **options: (meaning(*arrays, **options),) * 2


def elementwise(op, meaning, dtypes, arity=1, *, tolerance=EXACT, draw=sample, **options):
    name, in_place = op.__name__, op.__name__.endswith("_")
    if in_place:
        op, meaning = overwriting(op), twice(meaning)
    for shape, dtype in typed_shapes(dtypes):
        add(name, op, meaning, [draw(shape, dtype) for _ in range(arity)], tolerance, **options)
    if arity != 2 or hasattr(var_updates, name):
        return
    for shapes in BROADCASTS:
        if not in_place or np.broadcast_shapes(*shapes) == shapes[0]:
            add(name, op, meaning, [draw(shape) for shape in shapes], tolerance, **options)


def add_elementwise_ops():
    elementwise(ops.negate, np.negative, NUMBERS)
    elementwise(ops.abs, np.abs, NUMBERS)
    elementwise(ops.identity, np.copy, ALL)
    elementwise(ops.detach, np.copy, ALL, differentiable=False)
    elementwise(ops.logical_not, np.logical_not, ALL)
    elementwise(ops.sqrt, np.sqrt, FLOAT, draw=positive)
    elementwise(ops.log, np.log, FLOAT, tolerance=FOUR_ULP, draw=positive)
    elementwise(ops.expm1, np.expm1, FLOAT, tolerance=FOUR_ULP)
    elementwise(ops.tanh, np.tanh, FLOAT, tolerance=FOUR_ULP)
    elementwise(ops.sigmoid, references.sigmoid, FLOAT, tolerance=FOUR_ULP)
    for relu, exp, gelu in [(ops.relu, ops.exp, ops.gelu), (ops.relu_, ops.exp_, ops.gelu_)]:
        elementwise(relu, lambda x: np.maximum(x, 0), NUMBERS)
        elementwise(exp, np.exp, FLOAT, tolerance=FOUR_ULP)
        elementwise(gelu, references.gelu, FLOAT, tolerance={"rtol": 1e-6, "atol": 2e-7})

    for op, meaning in [
        (ops.add, np.add), (ops.add_, np.add), (ops.sub, np.subtract), (ops.mul, np.multiply),
        (ops.div, references.divide), (ops.maximum, np.maximum), (ops.minimum, np.minimum),
    ]:  # fmt: skip
        elementwise(op, meaning, NUMBERS, 2)
    for op in [
        ops.equal, ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal,
        ops.logical_and, ops.logical_or,
    ]:  # fmt: skip
        elementwise(op, getattr(np, op.__name__), ALL, 2)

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
            add("cast", build, meaning, [x * 100 if source.kind == "f" else x])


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
        *(((3, size), axis) for size in SIZES for axis in (0, 1)),
    ]  # fmt: skip

    def wrapping_sum(x, **options):
        return np.sum(x, dtype=x.dtype, **options)

    for op, meaning, dtypes, tolerance in [
        (ops.sum, wrapping_sum, NUMBERS, ROUNDING),
        (ops.mean, np.mean, FLOAT, ROUNDING),
        (ops.max, np.max, NUMBERS, EXACT),
        (ops.min, np.min, NUMBERS, EXACT),
    ]:
        case = partial(add, op.__name__, op, meaning, tolerance=tolerance)
        for index, (shape, axis) in enumerate(selections):
            case([sample(shape)], axis=axis, keepdims=index % 3 == 1)
        for dtype in dtypes:
            for axis in (None, 0, 1):
                case([sample((5, 33), dtype)], axis=axis)

    for op, meaning in [
        (ops.softmax, references.softmax),
        (ops.log_softmax, references.log_softmax),
    ]:
        case = partial(add, op.__name__, op, meaning, tolerance=ROUNDING)
        for shape in [(9,), (0, 3), (3, 0), *((3, size) for size in SIZES)]:
            case([sample(shape)])
        for axis in (0, 1, -2):
            case([sample((2, 3, 9))], axis=axis)


def add_matmuls():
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
    for product, shapes in [
        (lambda a, b: a.T @ b, [(7, 9), (7, 17)]),
        (lambda a, b: a @ b.T, [(9, 7), (17, 7)]),
        (lambda a, b: a.T @ b.T, [(7, 9), (17, 7)]),
    ]:
        add("matmul", product, product, map(sample, shapes), ROUNDING)


def add_losses():
    def case(op, shape, label_dtype=np.int32, **options):
        labels = rng.integers(shape[-1], size=shape[:-1]).astype(label_dtype)
        if "ignore_index" in options:
            labels.flat[:2] = options["ignore_index"], 0
        x = sample(shape)
        if op is not ops.cross_entropy and not options.get("log_prob"):
            x = references.softmax(x / 2)
        add(op.__name__, op, getattr(references, op.__name__), [x, labels], ROUNDING, **options)

    for op in (ops.cross_entropy, ops.nll_loss, ops.nll_loss_with_softmax_grad):
        for shape in [(9,), (2, 3, 7), (33, 3), *((3, size) for size in SIZES)]:
            case(op, shape)
        for dtype in INTEGERS:
            case(op, (5, 9), dtype)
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

    adam = partial(add, "adam_updater", var_updates.adam_updater, references.adam_updater)
    for shape in SHAPES:
        adam([sample(shape), positive(shape)], ROUNDING)
    moments, weight = [sample((3, 9)), positive((3, 9))], sample((3, 9))
    adam([*moments, weight], ROUNDING, weight_decay=0.01, epsilon=0.125)
    for step in (0, 3, 1000):
        arrays = [*moments, weight, np.array(step, np.float32)]
        adam(arrays, ROUNDING, weight_decay=0.01, beta1=0.9, beta2=0.999)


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
        for build in (repeat, repeat_with_info):
            for count in (0, 1, 3):
                add(
                    build.__name__,
                    build,
                    stepped,
                    arrays,
                    ROUNDING,
                    differentiable=False,
                    count=count,
                )


add_elementwise_ops()
add_selections_and_casts()
add_shape_ops()
add_reductions()
add_matmuls()
add_losses()
add_updates()
add_program_ops()
