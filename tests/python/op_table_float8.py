"""Cases for the float8 ops, on values that every float8 dtype holds.

`test_float8.py` has the rounding, and the gradients, which are not the derivatives of the values.
"""

import ml_dtypes
import numpy as np

import abele
import references
from abele import ops
from op_table import FLOAT, SHAPES, SIZES, cases_of, rng

FLOAT8 = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]
SCALE = np.array(-2, np.int32)


def quarters(shape, dtype=FLOAT8[0]):
    return np.asarray(rng.integers(-7, 8, shape) / 4).astype(dtype)


def add_casts():
    def scaled(x, scale, **_):
        return x * 2.0**scale

    to_float8 = cases_of(ops.pow2scale_cast_to_fp8, scaled)
    from_float8 = cases_of(ops.pow2scale_cast_from_fp8, scaled)

    def add_cast(case, shape, source, target):
        options = {"data_type": abele.dtype.as_dtype(target), "result": target}
        case(quarters(shape, source), SCALE, differentiable=False, **options)

    for shape in SHAPES:
        add_cast(to_float8, shape, FLOAT[0], FLOAT8[0])
        add_cast(from_float8, shape, FLOAT8[0], FLOAT[0])
    for narrow in FLOAT8:
        for wide in FLOAT:
            add_cast(to_float8, (5, 13), wide, narrow)
        add_cast(from_float8, (5, 13), narrow, np.dtype(np.float16))


def add_product(op, meaning, lhs_shape, rhs_shape, **options):
    def scaled(lhs, rhs, scale, **options):
        return meaning(lhs, rhs, **options) * 2.0**scale

    arrays = quarters(lhs_shape), quarters(rhs_shape, FLOAT8[1]), SCALE
    cases_of(op, scaled)(*arrays, differentiable=False, result=np.float16, **options)


def add_products():
    for shapes in [((9,), (9,)), ((2, 0), (0, 3)), ((2, 1, 3, 7), (4, 7, 2))]:
        add_product(ops.matmul_pow2scaled, np.matmul, *shapes)
    for size in SIZES[:7]:
        add_product(ops.matmul_pow2scaled, np.matmul, (3, size), (size, size))
    for op, meaning in [
        (ops.conv_pow2scaled, references.conv),
        (ops.conv_transpose_pow2scaled, references.conv_transpose),
    ]:
        add_product(op, meaning, (2, 2, 17), (2, 2, 3))
        add_product(op, meaning, (1, 4, 5, 6), (4, 2, 2, 3), groups=2, padding=(1, 0, 0, 1))
        add_product(op, meaning, (1, 2, 3, 3, 4), (2, 2, 2, 1, 3), stride=(1, 2, 2))


add_casts()
add_products()
