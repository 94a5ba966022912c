"""The eigensolver against LAPACK's."""

import numpy as np
import pytest

import abele
from abele import ops

RNG = np.random.default_rng(0)


def check(matrices, device):
    ir = abele.Ir()
    with ir.main_graph:
        given = abele.h2d_stream(matrices.shape, abele.dtype.as_dtype(matrices))
        for result in ops.eigh(ops.host_load(given)):
            ops.host_store(abele.d2h_stream(result.shape, result.dtype), result)
    values, vectors = abele.Session(ir, device).run({given: matrices}).values()
    size = matrices.shape[-1]
    expected = np.linalg.eigvalsh(matrices.astype(np.float64))
    scale = np.abs(expected).max(-1, keepdims=True, initial=np.finfo(matrices.dtype).tiny)
    tolerance = 10 * size * np.finfo(matrices.dtype).eps
    np.testing.assert_allclose(values / scale, expected / scale, atol=tolerance)
    np.testing.assert_allclose(vectors.mT @ vectors - np.eye(size), 0, atol=tolerance)
    residual = matrices / scale[..., None] @ vectors - vectors * (values / scale)[..., None, :]
    np.testing.assert_allclose(residual, 0, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (5, 3, 3), (2, 3, 8, 8), (2, 17, 17), (0, 4, 4)])
def test_random_matrices(device, dtype, shape):
    half = RNG.normal(size=shape)
    check((half + half.mT).astype(dtype), device)


def test_awkward_matrices(device):
    column, graded = RNG.normal(size=(4, 1)), RNG.normal(size=(4, 4)) * [1, 1e-3, 1e-6, 1e-9]
    matrices = [np.zeros((4, 4)), np.eye(4), np.ones((4, 4)), np.eye(4)[::-1], graded.T @ graded]
    matrices += [column @ column.T * size for size in (1, 1e30, -1e-30)]
    check(np.float32(matrices), device)


def test_a_nan_spoils_only_its_own_matrix():
    values, _ = abele.jit(ops.eigh)(np.float32([[[2, 1], [1, 2]], [[np.nan, 1], [1, 0]]]))
    np.testing.assert_allclose(values, [[1, 3], [np.nan, np.nan]], rtol=1e-6)


@pytest.mark.usefixtures("ir")
def test_mistakes():
    with pytest.raises(ValueError, match="eigh: expected square matrices"):
        ops.eigh(abele.constant(np.ones((2, 3))))
    with pytest.raises(TypeError, match="eigh: expected float32 or float64"):
        ops.eigh(abele.constant([[1]]))
