"""Seeds for the random ops, made on the host."""

import numpy as np
import numpy.typing as npt

from abele._core import _at_caller

MAX_UINT64 = 2**64 - 1


def create_seeds(
    seed: int,
    offset: int = 0,
    batches_per_step: int = 1,
    gradient_accumulation_factor: int = 1,
    replicas: int = 1,
) -> npt.NDArray[np.uint32]:
    """Return independent seeds of shape (batches, accumulation, replicas, 2), squeezed."""
    shape = (batches_per_step, gradient_accumulation_factor, replicas)
    generator = np.random.default_rng(seed + offset)
    numbers = generator.integers(0, MAX_UINT64, shape, np.uint64, endpoint=True)
    return np.stack(np.divmod(numbers, 2**32), axis=-1).astype(np.uint32).squeeze()


def uint64_to_two_uint32(num: int) -> tuple[np.uint32, np.uint32]:
    """Return the high word and the low word."""
    high, low = divmod(_unsigned("uint64_to_two_uint32", num, bits=64), 2**32)
    return np.uint32(high), np.uint32(low)


def two_uint32_to_uint64(a: int, b: int) -> int:
    """Return the number whose high word is `a` and whose low word is `b`."""
    high, low = (_unsigned("two_uint32_to_uint64", word, bits=32) for word in (a, b))
    return high << 32 | low


def _unsigned(function: str, number: int, bits: int) -> int:
    if not 0 <= int(number) < 2**bits:
        raise ValueError(_at_caller(f"{function}: {number} does not fit in uint{bits}"))
    return int(number)
