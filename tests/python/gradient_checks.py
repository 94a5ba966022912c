"""Compares gradients with the finite differences of a function written in NumPy."""

import numpy as np

from streaming import evaluate_all


def random_arrays(*shapes):
    rng = np.random.default_rng(0)
    return [rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]


def finite_differences(function, *arrays, step=1e-5):
    """The gradient of the sum of `function`'s result for each array, in float64."""
    arrays = [np.array(array, np.float64) for array in arrays]

    def moved(position, index, distance):
        copies = [array.copy() for array in arrays]
        copies[position][index] += distance
        return np.sum(function(*copies))

    gradients = [np.zeros(array.shape) for array in arrays]
    for position, gradient in enumerate(gradients):
        for index in np.ndindex(gradient.shape):
            rise = moved(position, index, step) - moved(position, index, -step)
            gradient[index] = rise / (2 * step)
    return gradients


def assert_gradients(device, gradients_of, reference, *shapes):
    """`gradients_of(*tensors)` must give the gradients of the NumPy function `reference`."""
    arrays = random_arrays(*shapes)
    (actual,) = evaluate_all(device, [(gradients_of, arrays)])
    for gradient, expected in zip(actual, finite_differences(reference, *arrays), strict=True):
        assert gradient.shape == expected.shape
        np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-5)
