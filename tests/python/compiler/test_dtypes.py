"""Every dtype through every emitter, in several tasks and with tails, against the interpreter.

The data are small whole numbers, so float sums are exact in any order until their one rounding.
"""

import numpy as np
import pytest

from abele import ops
from compiler.compiling import TARGETS, Compiled, whole_numbers
from op_table import ALL, NUMBERS

ROWS, COLUMNS = 35, 531


def moves(x, indices):
    picked = ops.take_along_axis(x, indices, 0)
    return (
        ops.where(indices > 9, x[::-1, ::-1], picked).T,
        ops.concat([x[:, ::3], ops.gather(x, indices[:, 0])], 1),
        ops.scatter(x, indices, picked),
    )


def rows(x, _):
    centred = x - ops.max(x, 1, keepdims=True)
    return (
        centred * ops.min(centred, 1, keepdims=True),
        ops.sum(x, 0),
        ops.sum(x),
        ops.prod(x[:5], 0),
        ops.argmax(x, 1),
    )


def ordered(x, indices):
    return (
        ops.cumsum(x, 0),
        ops.cumsum(x, 1),
        ops.argsort(x, 1),
        *(ops.scatter_reduce(x, indices, kind, x) for kind in ("sum", "max")),
    )


def contractions(x, _):
    return ops.maximum(x @ x.T, x[:, :ROWS]), x[:, :41].T @ x


def check(function, dtype):
    x = whole_numbers(ROWS, COLUMNS, dtype=dtype)
    indices = np.random.default_rng(0).integers(0, ROWS, x.shape, np.uint8)
    expected = Compiled(function, x, indices, device="reference").run()
    for target in TARGETS:
        actual = Compiled(function, x, indices, target=target, threads=2).run()
        for got, wanted in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(got, wanted, target, strict=True)


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_moves(dtype):
    check(moves, dtype)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.parametrize("function", [rows, ordered, contractions])
def test_arithmetic(function, dtype):
    check(function, dtype)
