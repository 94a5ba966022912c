"""The distributions of the random ops. The table of ops checks their very values."""

import math

import numpy as np
import pytest

import abele
import references
from abele import ops
from streaming import assert_same, evaluate

SEED = np.uint32([12, 34])
COUNT = 2**15
# A correct generator is within this many standard errors for all but one seed in a million.
SIGMAS = 5


def distance_from(distribution, samples):
    """Kolmogorov's statistic, scaled so that it exceeds 2.7 once in a million."""
    ranks = (np.arange(samples.size) + 0.5) / samples.size
    return np.abs(distribution(np.sort(samples.astype(float))) - ranks).max() * math.sqrt(
        samples.size
    )


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [
        ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
        ((2**32 - 1,) * 2, (2**32 - 1,) * 2, (0x1CB996FC, 0xBB002BE7)),
        ((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_the_reference_gives_the_known_answers_of_random123(key, counter, expected):
    words = references.threefry(np.uint32(key), np.uint32(counter)[:, None])
    assert tuple(np.ravel(words)) == expected


def test_distributions(device):
    def draw(seed):
        ones = ops.init((COUNT,), abele.float32) + 1
        return [
            ops.random_uniform(seed, (COUNT,), -1, 3),
            ops.random_normal(seed, (COUNT,), 1, 2),
            ops.dropout(ones, seed, 0.25),
        ]

    uniform, normal, dropped = evaluate(device, draw, SEED)
    assert distance_from(lambda x: (x + 1) / 4, uniform) < 2.7
    assert distance_from(lambda x: references.erfc((1 - x) / math.sqrt(8)) / 2, normal) < 2.7
    assert_same(np.unique(dropped), np.float32([0, 4 / 3]))
    assert abs(np.mean(dropped == 0) - 0.25) < SIGMAS * math.sqrt(0.25 * 0.75 / COUNT)


def test_related_seeds_and_neighbouring_elements_are_independent():
    def draw(seed):
        seeds = [seed, seed + 1, seed + [0, 1], *ops.split_random_seed(seed)]  # noqa: RUF005
        return [ops.random_uniform(each, (COUNT,)) for each in seeds]

    streams = evaluate("cpu", draw, SEED)
    streams += [np.roll(stream, 1) for stream in streams]
    correlations = np.corrcoef(streams) - np.eye(len(streams))
    assert np.abs(correlations).max() < SIGMAS / math.sqrt(COUNT)


@pytest.mark.parametrize("dtype", [abele.float16, abele.bfloat16, abele.float32], ids=str)
def test_rounding_never_leaves_the_range(device, dtype):
    low, high = 255.9, 258.0
    values = evaluate(device, lambda s: ops.random_uniform(s, (4096,), low, high, dtype), SEED)
    assert low <= float(values.min()) <= float(values.max()) < high


def test_nothing_advances_a_seed(ir, device):
    seed = abele.variable(SEED)
    streams = [abele.d2h_stream((9,), abele.float32) for _ in range(2)]
    for stream in streams:
        ops.host_store(stream, ops.random_normal(seed, (9,)))
    session = abele.Session(ir, device)
    first, *others = (outputs[s] for outputs in (session.run(), session.run()) for s in streams)
    for other in others:
        assert_same(other, first)
