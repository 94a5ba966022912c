"""Matmuls of whole numbers, which are exact however they are tiled."""

import numpy as np
import pytest

import abele
from abele import ops
from compiler.compiling import TARGETS, Compiled, whole_numbers

# Between them: tails on every side, packed and unpacked operands, several blocks and slices.
SIZES = [
    (1, 1, 1),
    (1, 70, 33),
    (5, 3, 770),
    (8, 32, 784),
    (13, 17, 9),
    (67, 1, 40),
    (59, 301, 37),
    (48, 64, 1031),
    (277, 135, 520),
    (300, 530, 100),
]


def swapped(array):
    return np.ascontiguousarray(np.swapaxes(array, -1, -2))


def swap(tensor):
    return tensor.transpose([*range(tensor.rank - 2), tensor.rank - 1, tensor.rank - 2])


def every_transposition(a, a_swapped, b, b_swapped):
    return [lhs @ rhs for lhs in (a, swap(a_swapped)) for rhs in (b, swap(b_swapped))]


def check_every_transposition(a, b, **options):
    compiled = Compiled(every_transposition, a, swapped(a), b, swapped(b), **options)
    expected = a.astype(np.float64) @ b.astype(np.float64)
    for result in compiled.run():
        np.testing.assert_array_equal(result, expected.astype(np.int64).astype(a.dtype))
    return compiled.stats


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("m", "n", "k"), SIZES)
def test_products_are_exact(m, n, k, target):
    check_every_transposition(whole_numbers(m, k), whole_numbers(k, n, seed=1), target=target)


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_batches_are_shared_among_any_number_of_threads(threads):
    a, b = whole_numbers(3, 110, 64), whole_numbers(3, 64, 300)
    assert check_every_transposition(a, b, threads=threads)["kernels"] == 4


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64])
def test_integer_products_wrap(dtype):
    check_every_transposition(
        whole_numbers(31, 600, dtype=dtype) % 100, whole_numbers(600, 43, dtype=dtype) % 100
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_floats(dtype, target):
    a, b = whole_numbers(37, 522, dtype=dtype), whole_numbers(522, 45, dtype=dtype)
    check_every_transposition(a, b, target=target)


def test_a_large_product_goes_to_the_library():
    a, b = whole_numbers(2048, 2050), whole_numbers(2050, 2049)
    compiled = Compiled(ops.matmul, a, b)
    assert (compiled.stats["kernels"], compiled.stats["compiled_kernels"]) == (1, 0)
    np.testing.assert_array_equal(compiled.run()[0], a.astype(np.float64) @ b)


@pytest.mark.parametrize(("m", "n", "k"), SIZES)
def test_an_epilogue_is_part_of_the_kernel(m, n, k):
    def layer(x, w, bias, scale, residual):
        z = x @ w + bias
        return z, ops.relu(z) * scale + residual.T

    arrays = [whole_numbers(*shape) for shape in [(m, k), (k, n), (n,), (m, 1), (n, m)]]
    x, w, bias, scale, residual = arrays
    compiled = Compiled(layer, *arrays)
    z, y = compiled.run()
    assert compiled.stats["kernels"] == 1
    np.testing.assert_array_equal(z, x @ w + bias)
    np.testing.assert_array_equal(y, np.maximum(x @ w + bias, 0) * scale + residual.T)


@pytest.mark.parametrize(("m", "n", "k"), SIZES)
def test_a_weight_update_runs_in_place_once(m, n, k):
    x, dy, start = whole_numbers(k, m), whole_numbers(k, n, seed=1), whole_numbers(m, n, seed=2)

    def update(x, dy):
        return ops.scaled_add_(abele.variable(start), x.T @ dy, b=-2.0)

    compiled = Compiled(update, x, dy)
    compiled.run()
    np.testing.assert_array_equal(compiled.run()[0], start - 4 * x.T @ dy)


def test_a_product_does_not_overwrite_its_own_operand():
    start = whole_numbers(40, 40)

    def square():
        w = abele.variable(start)
        w += w @ w
        return w

    np.testing.assert_array_equal(Compiled(square).run()[0], start + start @ start)
