"""Edge values. Each holds on every device, whether fed at run time or folded while compiling."""

import subprocess
import sys

import numpy as np
import pytest

import abele
import references
from abele import ops
from op_table import INTEGERS
from streaming import assert_same, evaluate, f32, load, store

NAN, INF = np.nan, np.inf


@pytest.fixture(params=["cpu", "reference", "folded"])
def compute(request):
    """Applies a function to arrays, which arrive through streams or as constants."""

    def with_constants(function, *arrays):
        return evaluate(
            "cpu", lambda: function(*(abele.constant(x, downcast=False) for x in arrays))
        )

    if request.param == "folded":
        return with_constants
    return lambda function, *arrays: evaluate(request.param, function, *arrays)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 33])
def test_nan_survives_extremes(compute, size):
    x = np.where(np.eye(size), NAN, 1).astype(np.float32)

    def extremes(x):
        one = abele.constant(1.0)
        reduced = [op(x, axis) for op in (ops.max, ops.min) for axis in (0, 1)]
        paired = [op(*pair) for op in (ops.maximum, ops.minimum) for pair in [(x, one), (one, x)]]
        return [*reduced, *paired, ops.relu(x)]

    results = compute(extremes, x)
    for reduced in results[:4]:
        assert_same(reduced, np.full(size, NAN, np.float32))
    for elementwise in results[4:]:
        assert_same(elementwise, x)


@pytest.mark.parametrize("size", [4, 512])
def test_nan_survives_an_activation_after_a_matmul(size):
    x = np.ones((size, size), np.float32)
    x[1, 2] = NAN
    expected = np.full_like(x, size)
    expected[1] = NAN
    assert_same(evaluate("cpu", lambda x, w: ops.relu(x @ w), x, np.ones_like(x)), expected)


def test_no_rewrite_assumes_finite_values(compute):
    def identities(x):
        quotient = x / x
        return x * 0, x - x, quotient, ops.not_equal(quotient, quotient), ops.equal(x, x)

    product, difference, quotient, is_nan, equal = compute(identities, f32(NAN, INF, 0, 2))
    assert_same(product, f32(NAN, NAN, 0, 0))
    assert_same(difference, f32(NAN, NAN, 0, 0))
    assert_same(quotient, f32(NAN, NAN, NAN, 1))
    assert is_nan.tolist() == [True, True, True, False]
    assert equal.tolist() == [False, True, True, True]


def test_the_sign_of_zero_is_kept(compute):
    total, negated = compute(lambda x: (x + 0, -x), f32(-0.0, 0.0))
    assert np.signbit(total).tolist() == [False, False]
    assert np.signbit(negated).tolist() == [False, True]


def test_a_product_is_rounded_before_it_is_added(compute):
    x = np.full(9, 1 + 2**-12, np.float32)
    assert_same(compute(lambda x, y: x * x - y, x, x * x), np.zeros(9, np.float32))


def test_a_bias_is_added_after_the_product(compute):
    x, w = f32([1e8, -1e8]), np.ones((2, 9), np.float32)
    assert_same(compute(lambda x, w, b: x @ w + b, x, w, w[0]), w[:1])


def test_a_value_computed_twice_has_the_same_bits(compute):
    assert_same(compute(lambda x: ops.softmax(x * 0.3), f32(1e12, 0, -1e12)), f32(1, 0, 0))


ELEMENTARY = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "sigmoid": references.sigmoid,
}


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions_are_within_4_ulp_everywhere(device, name):
    every_magnitude = np.arange(0, 2**32, 20011).astype(np.uint32).view(np.float32)
    edges = f32(0, -0.0, INF, -INF, 89, 88.7, -100, -103.9, 1e-42, 1, -1)
    x = np.concatenate([every_magnitude, edges, np.linspace(-105, 90, 20001, dtype=np.float32)])
    actual = evaluate(device, getattr(ops, name), x)
    with np.errstate(all="ignore"):
        exact = ELEMENTARY[name](x.astype(np.float64))
        rounded = exact.astype(np.float32)
        ulps = np.abs(actual - exact) / np.spacing(np.abs(rounded))
    finite = np.isfinite(rounded)
    assert_same(actual[~finite], rounded[~finite])
    assert ulps[finite].max() <= 4, x[finite][ulps[finite].argmax()]
    assert_same(np.signbit(actual[finite]), np.signbit(rounded[finite]))


def test_special_values_of_exp_and_log(compute):
    exp, log = compute(lambda x, y: (ops.exp(x), ops.log(y)), f32(-INF, 89), f32(0, -1))
    assert_same(exp, f32(0, INF))
    assert_same(log, f32(-INF, NAN))


def test_subnormals_are_kept(compute):
    x = f32(1e-42, 2e-38)
    assert_same(compute(lambda x: x * 0.25, x), x * np.float32(0.25))


def test_constants_keep_every_bit(compute):
    assert compute(lambda x: x * (1 / 7), f32(1)).view(np.uint32) == 0x3E124925
    assert compute(lambda x: x + (2**64 - 3), np.array([1], np.uint64)).item() == 2**64 - 2


def test_division_by_a_constant_is_correctly_rounded(compute):
    x = np.arange(1, 100, dtype=np.float32)
    assert_same(compute(lambda x: x / 7, x), x / np.float32(7))


@pytest.mark.parametrize("dtype", INTEGERS[:4], ids=str)
def test_integers_truncate_and_wrap_and_never_signal(compute, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x, y = np.array([-9, low, 5, high], dtype), np.array([4, -1, 0, 1], dtype)
    quotient, total, magnitude = compute(lambda x, y: (x / y, x + y, ops.abs(x)), x, y)
    assert quotient.tolist() == [-2, low, 0, high]
    assert total.tolist() == [-5, high, 5, low]
    assert magnitude.tolist() == [9, low, 5, high]


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_float_to_integer_truncates_and_saturates(compute, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = f32(3e30, INF, high + 1.0, -3e30, -INF, NAN, 2.9, -0.9, -2.9)
    result = compute(lambda x: ops.cast(x, abele.dtype.as_dtype(dtype)), x)
    assert result.tolist() == [high, high, high, low, low, 0, 2, 0, max(low, -2)]


def test_zero_size_tensors(compute):
    def empty(*shape):
        return np.zeros(shape, np.float32)

    assert_same(compute(lambda x: ops.sum(x, 1), empty(3, 0)), empty(3))
    assert_same(compute(ops.matmul, empty(2, 0), empty(0, 3)), empty(2, 3))


@pytest.mark.parametrize("size", [2, 8, 33])
def test_a_write_never_overtakes_a_read(ir, device, size):
    x = np.arange(size * size, dtype=np.float32).reshape(size, size)
    copied, added, squared, centred = (abele.variable(x) for _ in range(4))
    ops.var_updates.copy_var_update_(copied, copied.T_)
    added += added.T_
    ops.var_updates.copy_var_update_(squared, squared @ squared)
    centred -= ops.max(centred, 0)

    session = abele.Session(ir, device)
    session.run()
    assert_same(session.get_tensor_data(copied), x.T)
    assert_same(session.get_tensor_data(added), x + x.T)
    np.testing.assert_allclose(session.get_tensor_data(squared), x.astype(float) @ x, rtol=1e-6)
    assert_same(session.get_tensor_data(centred), x - x.max(0))


@pytest.mark.parametrize("loss", [ops.cross_entropy, ops.nll_loss], ids=lambda op: op.__name__)
@pytest.mark.parametrize("stray", [3, -4, 2**31 - 1])
def test_a_stray_label_raises_and_the_session_stays_usable(ir, device, loss, stray):
    feeds = {}
    labels = np.array([0, stray], np.int32)
    scores, targets = load(np.full((2, 3), 1 / 3, np.float32), feeds), load(labels, feeds)
    result, line = loss(scores, targets), sys._getframe().f_lineno
    stream = store(result)

    session = abele.Session(ir, device)
    with pytest.raises(IndexError, match=rf"{loss.__name__}.*test_numerics\.py:{line}\)"):
        session.run(feeds)
    labels[1] = 2
    assert session.run(feeds)[stream] == pytest.approx(np.log(3))


def test_offsets_are_64_bit(ir):
    # Fresh pages of zeros take no memory until they are written.
    x = np.zeros((65537, 32768), np.uint8)
    x[-1, -3], x[0, 5] = 7, 9
    feeds = {}
    stream = store(ops.max(load(x, feeds), 1))
    peaks = abele.Session(ir).run(feeds)[stream]
    assert (peaks[0], peaks[-1], peaks.sum()) == (9, 7, 16)


def test_a_run_is_repeatable_bit_for_bit(ir):
    x = np.random.default_rng(0).standard_normal((300, 700), np.float32)
    feeds = {}
    t = load(x, feeds)
    streams = [store(y) for y in (ops.sum(t), ops.sum(t, 0), t.T @ t, ops.softmax(t))]
    session = abele.Session(ir, threads=2)
    first = session.run(feeds)
    for _ in range(5):
        again = session.run(feeds)
        assert all(again[stream].tobytes() == first[stream].tobytes() for stream in streams)


def test_the_cache_is_keyed_by_code_and_survives_damage(tmp_path):
    def run(function, start=3.0):
        ir = abele.Ir()
        with ir.main_graph:
            source = abele.h2d_stream((9,), abele.float32, "x")
            stream = store(function(ops.host_load(source), abele.variable(start, name="w")))
        session = abele.Session(ir, cache_dir=tmp_path)
        result = session.run({source: np.ones(9, np.float32)})[stream]
        return result[0], session.stats()["compiled_kernels"] > 0

    assert run(lambda x, w: x * w) == (3, True)
    assert run(lambda x, w: x * w, start=4.0) == (4, False)
    assert run(lambda x, w: x + w) == (4, True)
    for entry in tmp_path.rglob("*"):
        if entry.is_file():
            entry.write_bytes(entry.read_bytes()[:-10])
    assert run(lambda x, w: x * w) == (3, True)


FORKING_PROGRAM = """
import os, signal, numpy as np, abele
ir = abele.Ir()
with ir.main_graph:
    w = abele.variable(np.ones((512, 512)))
    out = abele.d2h_stream(w.shape, w.dtype)
    w += 0
    abele.ops.host_store(out, w @ w)
session = abele.Session(ir, threads=2)
session.run()
if os.fork() == 0:
    signal.alarm(60)
    try:
        os._exit(0 if (session.run()[out] == 512).all() else 1)
    except RuntimeError as error:
        os._exit(0 if "fork" in str(error) else 2)
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_child_gets_the_result_or_an_error():
    subprocess.run([sys.executable, "-c", FORKING_PROGRAM], check=True)


def test_a_chain_of_10000_ops_compiles_with_its_gradient():
    def chain(x):
        for _ in range(5000):
            x = ops.abs(x) + 1
        return x

    def value_and_gradient(x):
        graph = abele.get_ir().create_graph(chain, x)
        info = abele.transforms.autodiff(graph)
        site = ops.call_with_info(graph, x)
        return site.outputs[0], *ops.call(
            info.graph, [f32(1, 1)], inputs_dict=info.inputs_dict(site)
        )

    value, gradient = evaluate("cpu", value_and_gradient, f32(-2, 3))
    assert_same(value, f32(5002, 5003))
    assert_same(gradient, f32(-1, 1))


@pytest.mark.parametrize("extreme", [ops.max, ops.min])
def test_the_gradient_of_an_extreme_goes_to_the_nan(device, extreme):
    def gradient(x):
        forward = ops.call_with_info(abele.gir().create_graph(lambda t: extreme(t, 0), x), x)
        grad = abele.transforms.autodiff(forward.called_graph)
        return ops.call(grad.graph, 3.0, inputs_dict=grad.inputs_dict(forward))

    assert_same(evaluate(device, gradient, f32(1, NAN, 2)), f32(0, 3, 0))
