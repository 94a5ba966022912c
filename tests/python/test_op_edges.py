"""What the table of ops cannot say: gradients at kinks, aliasing, and the forms of arguments."""

import math
from functools import partial

import numpy as np
import pytest

import abele
import popxl
import references
from abele import ops
from abele.ops import var_updates
from streaming import assert_same, evaluate, evaluate_all, f32

INF, NAN = np.inf, np.nan


def pooled(x):
    return ops.max_pool(x.reshape((1, 1, -1)), x.shape)


# A function, where to differentiate its sum, and the gradient.
KINKS = [
    (ops.relu, [-1, 0, 1], [0, 0, 1]),
    (ops.abs, [-1, 0, 1], [-1, 0, 1]),
    (ops.l1, [-1, 0, 1], [-1, 0, 1]),
    (ops.l2, [0, 0], [0, 0]),
    (ops.sign, [0, 2], [0, 0]),
    (ops.max, [2, 1, 2], [0.5, 0, 0.5]),
    (ops.logsumexp, [-INF, -INF], [0, 0]),
    (ops.logsumexp, [-INF, 1e30], [0, 1]),
    (ops.geluerf, [-1e30, -40, 0, 40, 1e30], [0, 0, 0.5, 1, 1]),
    (ops.gelu, [-1e30, -40, 0, 40, 1e30], [0, 0, 0.5, 1, 1]),
    (ops.swish, [-1e30, -200, 0, 200, 1e30], [0, 0, 0.5, 1, 1]),
    (lambda x: ops.clip(x, 0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
    (lambda x: ops.maximum(x, ops.flip(x)), [1, 1], [1, 1]),
    (lambda x: x**0, [0, 2], [0, 0]),
    (lambda x: x**3, [0, -2], [0, 12]),
    (lambda x: 0**x, [1, 2], [0, 0]),
    (pooled, [2, 1, 2], [0.5, 0, 0.5]),
]


def test_gradients_at_kinks_and_far_out(device):
    def gradient(function, x):
        return abele.grad(lambda x: ops.sum(function(x)))(x)

    jobs = [(partial(gradient, function), [f32(*x)]) for function, x, _ in KINKS]
    for (function, x, expected), [actual] in zip(KINKS, evaluate_all(device, jobs), strict=True):
        np.testing.assert_array_equal(actual, expected, err_msg=f"{function} at {x}")


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-7), (np.float64, 1e-14)])
def test_the_slope_and_the_curvature_of_the_exact_gelu(device, dtype, tolerance):
    x = np.linspace(-8, 8, 1025)
    density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    below = np.array([math.erfc(-each / math.sqrt(2)) / 2 for each in x])
    slope = abele.grad(lambda x: ops.sum(ops.geluerf(x)))
    curvature = abele.grad(lambda x: ops.sum(slope(x)))
    for function, expected in ((slope, below + x * density), (curvature, (2 - x * x) * density)):
        np.testing.assert_allclose(
            evaluate(device, function, x.astype(dtype)), expected, 0, tolerance
        )


@pytest.mark.parametrize(
    "op", [ops.gelu, ops.geluerf, ops.swish, ops.relu], ids=lambda f: f.__name__
)
def test_activations_far_out(device, op):
    assert_same(evaluate(device, op, f32(-3e38, 3e38, INF, NAN)), f32(0, 3e38, INF, NAN))


@pytest.mark.parametrize(
    "op", [ops.fmod, ops.remainder, ops.floor_divide], ids=lambda f: f.__name__
)
def test_a_zero_has_the_sign_that_numpy_gives_it(device, op):
    x, y = f32(4, -4, 4, -4, 0, -0.0, 0, 1), f32(2, 2, -2, -2, 2, 2, -2, 2)
    assert evaluate(device, op, x, y).tobytes() == getattr(np, op.__name__)(x, y).tobytes()


def test_a_detached_view_shares_storage_but_no_gradient(device):
    def doubled_through_a_view(x):
        view = x.detach_()
        x += x
        return ops.sum(x * view[::-1])

    def write(x):
        view = x.detach_()
        view += 1
        return x

    assert_same(evaluate(device, abele.grad(doubled_through_a_view), f32(1, 3)), f32(12, 4))
    assert_same(evaluate(device, write, f32(1, 3)), f32(2, 4))


@pytest.mark.parametrize(
    "copy",
    [
        lambda t: ops.cast(t, t.dtype), lambda t: ops.reshape(t, t.shape),
        lambda t: ops.split(t, 1)[0], lambda t: ops.roll(t, 0), lambda t: ops.pad(t, 0),
        lambda t: ops.tile(t, 1), lambda t: ops.sum(t, ()), lambda t: ops.einsum("i", t),
        lambda t: ops.interpolate(t, (1,)), lambda t: ops.broadcast_to(t, t.shape),
        lambda t: ops.dynamic_slice(t, ops.init((0,), abele.int32), [], [], False),
        lambda t: ops.concat([t]), lambda t: t[...],
        ops.slice, ops.squeeze, ops.maximum, ops.transpose, ops.identity, ops.floor,
    ],
)  # fmt: skip
def test_an_op_that_changes_nothing_still_gives_a_copy(copy):
    def write_to_the_result(t):
        results = [copy(each) for each in (t, t.flatten_())]
        for result in results:
            result += 1  # noqa: PLW2901
        return t

    assert_same(evaluate("reference", write_to_the_result, f32(1, 2)), f32(1, 2))


def test_a_factor_of_zero_clears_nan_only_if_it_is_a_number(device):
    def scale(t, u, zero):
        return var_updates.accumulator_scale_(t, 0), var_updates.accumulator_scale_(u, zero)

    cleared, multiplied = evaluate(device, scale, f32(NAN, 1), f32(NAN, 1), np.float32(0))
    assert_same(cleared, f32(0, 0))
    assert_same(multiplied, f32(NAN, 0))


@pytest.mark.parametrize(("dtype", "least"), [(np.float32, 1e-7), (np.float16, 6.104e-5)])
def test_nll_loss_floors_probabilities(device, dtype, least):
    loss = evaluate(device, ops.nll_loss, np.array([0, 1], dtype), np.int32(0))
    np.testing.assert_allclose(loss, -np.log(least), rtol=np.finfo(dtype).eps)


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize("form", [list, np.array, np.uint8, lambda sizes: (n for n in sizes)])
def test_a_shape_is_any_sequence_of_integers(form):
    t = ops.init(form((1, 2, 4, 6)), abele.float32)
    results = [
        ops.reshape(t, form((8, 6))),
        ops.transpose(t, form((3, 2, 0, 1))),
        ops.max_pool(t, form((2, 3)), form((2, 3))),
        ops.conv(t, t, form((1, 1)), form((0, 0, 1, 1))),
    ]
    assert [each.shape for each in results] == [(8, 6), (6, 4, 1, 2), (1, 2, 2, 2), (1, 1, 2, 2)]


def test_a_tensor_is_never_taken_for_a_sequence(ir):
    for t in (abele.variable([1, 2]), abele.constant([1, 2]), ops.init((2,), abele.int32)):
        before = ir.main_graph.tensors
        for misuse in (ops.concat, partial(ops.reshape, t), partial(ops.sum, t), reversed):
            with pytest.raises(TypeError):
                misuse(t)
        assert ir.main_graph.tensors == before


INTEGERS = np.int32([[[1, 4, 9, 17]]])


@pytest.mark.parametrize(
    ("build", "meaning"),
    [
        (ops.sqrt, np.sqrt),
        (ops.exp_, np.exp),
        (ops.mean, np.mean),
        (ops.l2, np.linalg.norm),
        (lambda t: ops.average_pool(t, [2]), lambda x: references.average_pool(x, [2])),
        (lambda t: ops.conv(t, t), lambda x: references.conv(x, x)),
        (lambda t: var_updates.adam_updater(t * 3, t), lambda x: 3 * x / (np.sqrt(x) + 1e-7)),
        (lambda t: ops.scaled_add(t, t, 2.5, abele.constant(1.5)), lambda x: 4 * x),
        (lambda t: ops.scaled_add_(t, t, b=0.5), lambda x: 1.5 * x),
        (lambda t: var_updates.accumulator_scale_(t, 2.5), lambda x: 2.5 * x),
        (lambda t: var_updates.accumulate_(t, t, 0.5), lambda x: 1.5 * x),
        (lambda t: var_updates.accumulate_mean_(t, t * 4, 0.5), lambda x: 3 * x),
        (lambda t: var_updates.accumulate_moving_average_(t, t * 2, 0.75), lambda x: 1.25 * x),
        (
            lambda t: var_updates.accumulate_moving_average_(t, t * 2, abele.constant(0.75)),
            lambda x: 1.25 * x,
        ),
        (
            lambda t: var_updates.sparse_accumulate_(t, t, abele.constant([0]), f=0.5),
            lambda x: 1.5 * x,
        ),
        (lambda t: t @ [1.5, 0.5, 0.5, 2.5], lambda x: x @ [1, 0, 0, 2]),
    ],
)
def test_popxl_truncates_where_abele_refuses_integers(device, build, meaning):
    ir = popxl.Ir()
    with ir.main_graph:
        result = build(popxl.variable(INTEGERS))
        stream = popxl.d2h_stream(result.shape, result.dtype)
        ops.host_store(stream, result)
    expected = meaning(INTEGERS.astype(np.float64)).astype(np.int32)
    with abele.Session(ir, device) as session:
        assert_same(session.run()[stream], expected)
    with pytest.raises(TypeError, match="int32"):
        evaluate(device, build, INTEGERS)
