"""Float16 and bfloat16: casts round once, and sums are kept in float32."""

import platform

import ml_dtypes
import numpy as np
import pytest

import abele
from abele import ops
from op_table import INTEGERS
from streaming import assert_same, evaluate, f32, load, store

NAN, INF = np.nan, np.inf
FLOAT16, BFLOAT16 = np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)
each_dtype = pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=str)

# The first x86 level has no instructions for float16.
PLACES = {"cpu": {}, "reference": {"device": "reference"}}
if platform.machine() == "x86_64":
    PLACES["x86-64"] = {"target": "x86-64"}


def cast_to(t, dtype):
    return ops.cast(t, abele.dtype.as_dtype(dtype))


@pytest.fixture(params=[*PLACES, "host"])
def cast(request):
    def run(x, dtype):
        ir, feeds = abele.Ir(), {}
        with ir.main_graph:
            if request.param == "host":
                stream = store(abele.constant(x, abele.dtype.as_dtype(dtype)))
            else:
                stream = store(cast_to(load(x, feeds), dtype))
        return abele.Session(ir, **PLACES.get(request.param, {})).run(feeds)[stream]

    return run


def wide(x):
    with np.errstate(invalid="ignore"):
        return x.astype(np.float64)


def assert_same_values(actual, expected):
    assert_same(wide(actual), wide(expected))
    is_zero = wide(expected) == 0
    assert_same(np.signbit(wide(actual)[is_zero]), np.signbit(wide(expected)[is_zero]))


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def ties_of(dtype):
    """The positive ties, and what a number just below, at and just above each rounds to."""
    values = wide(every_value(dtype)[: 2**15])
    below = values[np.isfinite(values)]
    ties = (below + np.append(below[1:], 2.0 ** ml_dtypes.finfo(dtype).maxexp)) / 2
    above = np.append(below[1:], INF)
    return ties, np.stack([below, np.where(np.arange(ties.size) % 2, above, below), above])


@each_dtype
@pytest.mark.parametrize("target", [np.float32, np.float64])
def test_every_value_widens_exactly(cast, dtype, target):
    assert_same_values(cast(every_value(dtype), target), every_value(dtype))


@pytest.mark.parametrize(("dtype", "target"), [(FLOAT16, BFLOAT16), (BFLOAT16, FLOAT16)], ids=str)
def test_every_value_rounds_to_the_other_type(cast, dtype, target):
    with np.errstate(all="ignore"):
        expected = every_value(dtype).astype(np.float32).astype(target)
    assert_same_values(cast(every_value(dtype), target), expected)


@each_dtype
@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_a_float_rounds_once_to_nearest_even(cast, dtype, source):
    ties, expected = ties_of(dtype)
    ties = ties.astype(source)
    x = np.concatenate([np.nextafter(ties, source(0)), ties, np.nextafter(ties, source(INF))])
    info = np.finfo(source)
    # The last has its only fraction bit where a truncation would lose it.
    nans = np.array([NAN, INF], source)
    nans.view(f"u{nans.itemsize}")[1] += 1
    x = np.concatenate([x, np.array([0, info.smallest_subnormal, info.max, INF], source), nans])
    expected = np.append(expected, [0, 0, INF, INF, NAN, NAN])
    assert_same_values(cast(np.append(x, -x), dtype), np.append(expected, -expected))


def integers_around_ties(dtype, source):
    ties, expected = ties_of(dtype)
    # From here on, the neighbours of a tie lie between the same two values.
    fits = (ties > 2 ** (ml_dtypes.finfo(dtype).nmant + 2)) & (ties < np.iinfo(source).max)
    ties = ties[fits].astype(source)
    x = np.concatenate([ties - 1, ties, ties + 1, np.array([1, 127], source)])
    expected = np.append(expected[:, fits], [1, 127])
    if source.kind == "u":
        return x, expected
    return np.append(x, -x), np.append(expected, -expected)


@each_dtype
@pytest.mark.parametrize("source", INTEGERS, ids=str)
def test_an_integer_rounds_once_to_nearest_even(cast, dtype, source):
    x, expected = integers_around_ties(dtype, source)
    assert_same_values(cast(x, dtype), expected)
    extremes = np.array([np.iinfo(source).min, np.iinfo(source).max], source)
    with np.errstate(over="ignore"):
        assert_same_values(cast(extremes, dtype), wide(extremes).astype(dtype))


def test_an_explicit_cast_rounds_within_a_kernel(apply):
    def there_and_back(dtype):
        return lambda x: ops.cast(cast_to(x, dtype), x.dtype)

    assert_same(apply(there_and_back(FLOAT16), f32(2049, 65519, 65520)), f32(2048, 65504, INF))
    assert_same(apply(there_and_back(BFLOAT16), f32(257, 259, 3.4e38)), f32(256, 260, INF))
    assert apply(there_and_back(np.float32), np.array([2.0**24 + 1])).item() == 2**24
    # By way of float32, each would fall on a tie and round down.
    assert apply(there_and_back(FLOAT16), np.array([2049 + 2.0**-30])).item() == 2050
    assert apply(there_and_back(BFLOAT16), np.array([2**62 + 2**54 + 1])).item() == 2**62 + 2**55


COUNT = 4992  # Both types hold it, but a running sum in either stops far short.


def zeros(shape, dtype=abele.int32):
    return abele.constant(np.zeros(shape), dtype)


def image(x):
    return x.reshape((1, 1, 1, -1))


def accumulated(x):
    total = ops.init((1,), x.dtype)
    return ops.var_updates.sparse_accumulate_(total, x, zeros(COUNT))


def gradient_of(function):
    return lambda x: abele.grad(lambda first: ops.sum(function(first) * x))(x[:1])


SUMS = {
    "sum": ops.sum,
    "columns": lambda x: ops.sum(ops.broadcast_to(x.reshape((-1, 1)), (COUNT, 9)), 0)[8],
    "separate axes": lambda x: ops.sum(ops.tile(x.reshape((16, 1, -1)), (1, 3, 1)), [0, 2])[1],
    "cumsum": lambda x: ops.cumsum(x)[-1],
    "sumsquare": ops.sumsquare,
    "matmul": lambda x: x @ x,
    "einsum": lambda x: ops.einsum("i,i->", x, x),
    "conv": lambda x: ops.conv(image(x), image(x)),
    "scatter_reduce": lambda x: ops.scatter_reduce(x, zeros(COUNT), "sum", axis_size=1),
    "sparse_accumulate": accumulated,
    "gradient of a broadcast": gradient_of(lambda first: first),
    "gradient of a gather": gradient_of(lambda first: ops.gather(first, zeros(COUNT))),
}


@each_dtype
@pytest.mark.parametrize("name", SUMS)
def test_sums_are_kept_in_float32(compute, dtype, name):
    total = compute(SUMS[name], np.ones(COUNT, dtype))
    assert (total.dtype, float(total.item())) == (dtype, COUNT)


def test_the_sum_of_5000_float16_ones(compute):
    assert compute(ops.sum, np.ones(5000, np.float16)) == 5000


def test_an_intermediate_beyond_float16_does_not_overflow(device):
    def reductions(x):
        one = ops.cast(zeros(x.shape[0]) + 1, x.dtype)
        return (
            ops.mean(x),
            ops.l2(x),
            ops.average_pool(image(x), (1, 256)),
            ops.logsumexp(x),
            ops.rms_norm(x, one)[0] * 1024,
            ops.prod(ops.concat([x[:3], 1 / x[:2]])),
        )

    results = evaluate(device, reductions, np.full(256, 1024, np.float16))
    logsumexp = np.float16(1024 + np.log(256))
    assert [result.item() for result in results] == [1024, 16384, 1024, logsumexp, 1024, 1024]


@each_dtype
def test_sorting_goes_by_value(device, dtype):
    x = np.random.default_rng(0).permutation(every_value(dtype))[:999]
    assert_same(evaluate(device, ops.argsort, x), np.argsort(wide(x), kind="stable").astype("i4"))


@each_dtype
def test_moving_values_keeps_every_bit(device, dtype):
    def moved(x, chosen):
        order = ops.arange(x.shape[0])
        return ops.flip(ops.scatter(x, order, ops.where(chosen, ops.gather(x, order), x)))

    x = every_value(dtype)
    result = evaluate(device, moved, x, np.arange(x.size) % 3 == 0)
    assert_same(result.view(np.uint16), x[::-1].view(np.uint16))


@pytest.mark.parametrize("through", ["op", "call", "conditional"])
def test_the_gradients_of_many_uses_are_summed_in_float32(device, through):
    def total(w, large):
        graph = abele.gir().create_graph(lambda t: t * 1.0, w)
        use = {
            "op": lambda: w * 1.0,
            "call": lambda: ops.call(graph, w)[0],
            "conditional": lambda: ops.conditional(large > 0, graph, graph, [w], [w])[0],
        }[through]
        # The last use is the first in the sum, and each 1 alone would be lost beside it.
        return ops.sum(ops.stack([*(use() for _ in range(8)), w * large]))

    one = np.ones((), ml_dtypes.bfloat16)
    assert evaluate(device, abele.grad(total), one, one * 512).item() == 520
