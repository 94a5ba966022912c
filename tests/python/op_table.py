"""Cases for every public op: how to build it, what it means, and the arrays to try.

`test_ops.py` imports every `op_table*.py`, and the others put their cases in `TABLE` with `add`.
A meaning gets floats as float64. Where it gives float64, the op must give the dtype of its first
float operand, or `result` if that is passed. Tolerances are stated for float32, and scaled.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np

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
