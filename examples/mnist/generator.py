"""Random numbers that equal those of generator.h."""

import math

import numpy as np
from numpy.typing import NDArray


class Generator:
    """SplitMix64. With it, a seed gives the same run in Python and in C++."""

    def __init__(self, seed: int) -> None:
        self._state = np.uint64(seed)

    def normal(self, shape: tuple[int, ...], deviation: float) -> NDArray[np.float32]:
        """Normal values around 0, by the Box-Muller transform."""
        uniform = (self._next(2 * math.prod(shape)) >> 11) * 2.0**-53
        radius = np.sqrt(-2 * np.log(1 - uniform[0::2]))
        angle = 2 * np.pi * uniform[1::2]
        return np.asarray(deviation * radius * np.cos(angle), np.float32).reshape(shape)

    def permutation(self, count: int) -> NDArray[np.intp]:
        """The numbers below `count`, in random order."""
        return np.argsort(self._next(count))

    def _next(self, count: int) -> NDArray[np.uint64]:
        steps = np.arange(1, count + 1, dtype=np.uint64)
        words: NDArray[np.uint64] = self._state + steps * np.uint64(0x9E3779B97F4A7C15)
        self._state = words[-1]
        words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return words ^ (words >> np.uint64(31))
