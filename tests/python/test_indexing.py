"""`t[key]` and `t[key] = value` against NumPy, with their gradients."""

import operator

import numpy as np
import pytest

import abele
from abele import ops
from streaming import assert_same, evaluate, evaluate_all

X = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
ROWS, COLUMNS = np.int32([2, -3]), np.int32([[0], [3], [-2]])
KEYS = [
    np.s_[()], np.s_[0], np.s_[-1], np.s_[np.int64(1)], np.s_[1, -2, 4], np.s_[1:], np.s_[::-1],
    np.s_[2:1], np.s_[-99:99:2], np.s_[: 2**70], np.s_[:, 3:0:-2, 1], np.s_[...], np.s_[..., 0],
    np.s_[1, ..., ::3], np.s_[0, 1, 2, ...], np.s_[None], np.s_[:, None, 1, None, ...],
    np.s_[[2, 0]], np.s_[[]], np.s_[ROWS], np.s_[np.array(1)], np.s_[:, COLUMNS],
    np.s_[ROWS, :, COLUMNS], np.s_[1:, COLUMNS, ROWS], np.s_[1, :, ROWS], np.s_[:, 1, ROWS],
    np.s_[ROWS, COLUMNS],
    np.s_[None, ROWS, None, COLUMNS], np.s_[:, ROWS, ..., ROWS], np.s_[ROWS.astype(np.uint8) % 3],
]  # fmt: skip


def with_tensors(key):
    entries = key if isinstance(key, tuple) else (key,)
    return tuple(abele.constant(e) if isinstance(e, np.ndarray) else e for e in entries)


@pytest.mark.parametrize("form", [lambda key: key, with_tensors], ids=["host", "tensors"])
def test_reading(device, form):
    results = evaluate(device, lambda t: [t[form(key)] for key in KEYS], X)
    for key, result in zip(KEYS, results, strict=True):
        np.testing.assert_array_equal(result, X[key], strict=True, err_msg=str(key))


def written(t, key, value):
    t[key] = value
    return t


def test_writing(device):
    values = [(key, np.asarray(-X[key] - 1)) for key in KEYS]
    values += [(key, np.float32(-1)) for key in KEYS]
    jobs = [(lambda t, v, key=key: written(t, key, v), [X, value]) for key, value in values]
    for (key, value), [result] in zip(values, evaluate_all(device, jobs), strict=True):
        np.testing.assert_array_equal(result, written(X.copy(), key, value), err_msg=str(key))


def test_the_gradient_of_reading_adds_up_at_each_element_read(device):
    def gradients(t):
        return [abele.grad(lambda t, key=key: ops.sumsquare(t[key]))(t) for key in keys]

    keys = [*KEYS, [1, 1, -2]]
    for key, gradient in zip(keys, evaluate(device, gradients, X), strict=True):
        expected = np.zeros_like(X)
        np.add.at(expected, key, 2 * X[key])
        np.testing.assert_array_equal(gradient, expected, err_msg=str(key))


def test_a_part_is_a_copy_and_an_augmented_assignment_writes_it_back(device):
    def change(t):
        part = t[0]
        part += 100
        t[1, ::2] += 1
        t[2] = [1, 2, 3, 4, 5]
        return t

    expected = X.copy()
    expected[1, ::2] += 1
    expected[2] = [1, 2, 3, 4, 5]
    assert_same(evaluate(device, change, X), expected)


@pytest.mark.parametrize("mask", [X % 3 == 0, X[:1, :1] > 2], ids=["whole", "broadcast"])
def test_a_mask_keeps_the_shape(device, mask):
    def masked(t, m):
        return t[m], t[mask], t[mask.tolist()], written(t, m, 7)

    x = np.where(X == 1, np.nan, X)
    *read, changed = evaluate(device, masked, x, mask)
    for result in read:
        assert_same(result, np.where(mask, x, 0))
    assert_same(changed, np.where(mask, 7, x))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    ("op", "meaning"),
    [(operator.floordiv, np.floor_divide), (operator.mod, np.fmod), (operator.pow, np.power)],
)
def test_operators_that_divide_and_raise(device, op, meaning, dtype):
    x, y = np.array([-9, 9, 2], dtype), np.array([4, 2, 3], dtype)
    results = evaluate(device, lambda t, u: [op(t, u), op(t, 4), op(-3, u), op(x, u)], x, y)
    for result, pair in zip(results, [(x, y), (x, 4), (-3, y), (x, y)], strict=True):
        np.testing.assert_allclose(result, meaning(*pair), rtol=5e-7, strict=True)


@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (5, 2), (1, 1), (0, 3), (3, 0)])
def test_diag(device, shape):
    x = X.ravel()[: np.prod(shape)].reshape(shape)
    assert_same(evaluate(device, lambda t: t.diag(), x), np.diag(x))


@pytest.mark.usefixtures("ir")
def test_a_mask_with_fewer_axes_is_refused():
    t = abele.variable(np.ones((2, 2)))
    with pytest.raises(IndexError, match="needs an axis for each"):
        t[np.array([True, False])] = 0
