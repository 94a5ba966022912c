"""`value_and_grad`, `grad`, `recompute` and `custom_gradient`."""

from typing import NamedTuple

import numpy as np
import pytest

import abele
from abele import custom_gradient, grad, ops, recompute, value_and_grad
from gradient_checks import assert_gradients, finite_differences, random_arrays
from references import sigmoid
from streaming import evaluate, f32, load, store

HERE = r"\(.*test_autodiff_functions.py:\d+\)"


class Layer(NamedTuple):
    w: object
    b: object


def arena_bytes(fn, *shapes):
    ir = abele.Ir()
    with ir.main_graph:
        store(fn(*(ops.host_load(abele.h2d_stream(shape, abele.float32)) for shape in shapes)))
    return abele.Session(ir).stats()["arena_bytes"]


def test_gradients_have_the_form_of_the_argument(device):
    def loss(params, x, *, power, sum_=ops.sum, tanh=ops.tanh):
        (layer,) = params["layers"]
        return sum_(tanh(x @ layer.w + layer.b) ** power * params["gain"])

    def nest(w, b, gain):
        return {"layers": [Layer(w, b)], "none": None, "gain": gain, "unused": (gain,)}

    def in_numpy(*params):
        return loss(nest(*params), x.astype(float), power=2, sum_=np.sum, tanh=np.tanh)

    x, *params = random_arrays((4, 3), (3, 2), (2,), ())
    value, grads = abele.jit(value_and_grad(loss), device)(nest(*params), x, power=2)
    assert value == pytest.approx(in_numpy(*params), rel=1e-5)
    assert (grads["none"], grads["unused"]) == (None, (0,))
    actual = grads["layers"][0].w, grads["layers"][0].b, grads["gain"]
    for gradient, expected in zip(actual, finite_differences(in_numpy, *params), strict=True):
        np.testing.assert_allclose(gradient, expected, rtol=1e-4)


def test_argnums_and_aux(device):
    def fn(a, label, b):
        return a * a * b, {"label": label, "sum": a + b}

    def both(a, b):
        return value_and_grad(fn, (-1, 0), has_aux=True)(a, "x", b), grad(fn, 2, True)(a, "y", a)

    first, second = abele.jit(both, device)(np.float32(3), np.float32(5))
    assert first == ((45, {"label": "x", "sum": 8}), (9, 30))
    assert second == (9, {"label": "y", "sum": 6})


def test_a_captured_tensor_is_constant_inside_and_differentiable_outside(device):
    def outer(x):
        return x * grad(lambda y: x * y * y)(x)

    assert evaluate(device, lambda x: (outer(x), grad(outer)(x)), np.float32(2)) == [16, 24]


def test_a_third_derivative(device):
    def fn(x):
        return ops.sin(x) * ops.exp(x)

    expected = 2 * np.exp(0.5) * (np.cos(0.5) - np.sin(0.5))
    assert evaluate(device, grad(grad(grad(fn))), np.float32(0.5)) == pytest.approx(expected, 1e-5)


def test_a_transformed_op_can_become_a_graph(device):
    def fn(x):
        return ops.call(abele.gir().create_graph(grad(abele.jit(ops.sin)), x), x)

    assert evaluate(device, fn, np.float32(0)) == 1


TRANSFORMS = {
    "plain": lambda fn: fn,
    "recompute": recompute,
    "twice": lambda fn: recompute(lambda x: recompute(fn)(x) * 1),
    "custom_gradient": lambda fn: custom_gradient(fn, lambda g, _, x: 3 * g * x * x),
    "jit": abele.jit,
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_writes_and_prints_happen_once(device, capfd, transform):
    def derivatives(x, calls):
        def cube(x):
            ops.add_(calls, abele.constant(1))
            return ops.print_tensor(x * x * x, "cube")

        def twice(x):
            return ops.scan(lambda y, _: (transform(cube)(y), None), x, ops.arange(2))[0]

        return grad(transform(cube))(x), grad(grad(transform(cube)))(x), grad(twice)(x), calls

    assert evaluate(device, derivatives, np.float32(2), np.int32(0)) == [12, 12, 9 * 2**8, 4]
    assert capfd.readouterr().err.count("cube") == 4


def test_a_gradient_is_taken_for_the_value_before_a_write(device):
    def square_in_place(x):
        x *= x
        return x

    def fn(x, y):
        return grad(square_in_place)(x), x, grad(recompute(square_in_place))(y), y

    assert evaluate(device, fn, np.float32(3), np.float32(4)) == [6, 9, 8, 16]


def test_recompute_gives_the_same_gradients(device):
    def loss(x, w):
        block = recompute(lambda h, scale: {"h": ops.tanh(h @ w) * scale, "scale": scale})
        return ops.sum(block(block(x, 2)["h"], scale=3)["h"])

    def reference(x, w):
        return np.tanh(np.tanh(x @ w) * 2 @ w) * 3

    assert_gradients(device, grad(loss, (0, 1)), reference, (2, 3), (3, 3))


def test_recompute_draws_the_same_random_numbers(device):
    def fn(x, seed):
        drop = recompute(lambda x: ops.dropout(x, seed, 0.5))
        return grad(lambda x: (ops.sum(y := drop(x)), y), has_aux=True)(x)

    gradient, dropped = evaluate(device, fn, np.ones(64, np.float32), np.uint32([1, 2]))
    assert set(dropped) == {0, 2}
    np.testing.assert_array_equal(gradient, dropped)


@pytest.mark.parametrize("outer", [lambda fn: fn, recompute], ids=["alone", "nested"])
def test_recompute_saves_memory(outer):
    def bytes_with(transform):
        def block(x, w):
            for _ in range(6):
                x = ops.tanh(x @ w)
            return x

        def loss(w, x):
            for _ in range(6):
                x = transform(block)(x, w)
            return ops.sum(x)

        return arena_bytes(grad(outer(loss)), (8, 8), (2048, 8))

    assert bytes_with(recompute) < 0.5 * bytes_with(lambda fn: fn)


def test_a_custom_gradient_gets_and_gives_nested_values(device):
    def fn(params, n, x, offset):
        return {"y": ops.floor(params["w"] * x) + offset, "n": n + 1}

    def gradients(w, b, x, n):
        def backward(gradient, result, params, n, x, offset):
            assert gradient["n"].spec == n.spec
            return {"b": None, "w": gradient["y"] * result["y"] + offset}, None, params["w"] * b * x

        def loss(params, x):
            return 2 * custom_gradient(fn, backward)(params, n, x, offset=1)["y"]

        of_params, of_x = grad(loss, (0, 1))({"w": w, "b": b}, x)
        return of_params["w"], of_params["b"], of_x

    assert evaluate(device, gradients, *f32(1.5, 10, 3), np.int32(0)) == [2 * 5 + 1, 0, 45]


def test_autodiff_honours_a_custom_gradient(device):
    clipped = custom_gradient(lambda x: x, lambda g, _y, _x: ops.clip(g, -1, 1))

    def fn(x):
        graph = abele.gir().create_graph(lambda x: clipped(x) * f32(0.5, 7), x)
        infos = abele.transforms.autodiff(graph, return_all_grad_graphs=True)
        assert list(infos) == [graph]
        bound = infos[graph].inputs_dict(ops.call_with_info(graph, x))
        return ops.call(infos[graph].graph, f32(1, 1), inputs_dict=bound)

    assert evaluate(device, fn, f32(0, 0)).tolist() == [0.5, 1]


def test_a_custom_gradient_may_use_grad(device):
    def rounded(x):
        return ops.round(x * x)

    smooth = custom_gradient(rounded, lambda g, _, x: g * grad(lambda t: t * t)(x))
    assert evaluate(device, value_and_grad(smooth), np.float32(1.5)) == [2, 3]


def gru_step(h, x, w, u, sigmoid=ops.sigmoid, tanh=ops.tanh):
    update = sigmoid(x @ w[0] + h @ u[0])
    reset = sigmoid(x @ w[1] + h @ u[1])
    return (1 - update) * h + update * tanh(x @ w[2] + (reset * h) @ u[2])


def gru_loss(w, u, h, xs):
    last, hs = ops.scan(lambda h, x: 2 * [gru_step(h, x, w, u)], h, xs)
    return ops.sum(hs * hs) + ops.sum(last)


def test_the_gradients_of_a_gru(device):
    def reference(w, u, h, xs):
        total = 0
        for x in xs:
            h = gru_step(h, x, w, u, sigmoid, np.tanh)
            total += np.sum(h * h)
        return total + np.sum(h)

    shapes = (3, 2, 3), (3, 3, 3), (2, 3), (5, 2, 2)
    assert_gradients(device, grad(gru_loss, range(4)), reference, *shapes)


def test_a_gru_needs_linear_memory_and_the_same_kernels_at_any_length():
    batch, size = 4, 32

    def stats(length):
        ir = abele.Ir()
        with ir.main_graph:
            w, u = (abele.variable(a) for a in random_arrays(*2 * [(3, size, size)]))
            xs = ops.host_load(abele.h2d_stream((length, batch, size), abele.float32))
            h = ops.init((batch, size), abele.float32)
            loss, (dw, du) = value_and_grad(gru_loss, (0, 1))(w, u, h, xs)
            w -= 0.1 * dw
            u -= 0.1 * du
            store(loss)
        return abele.Session(ir).stats()

    short, medium, long = map(stats, (100, 1000, 10_000))
    assert short["kernels"] == medium["kernels"] == long["kernels"]
    assert short["compiled_kernels"] == medium["compiled_kernels"] == long["compiled_kernels"]
    per_step = (long["arena_bytes"] - medium["arena_bytes"]) / 9000
    assert per_step == pytest.approx((medium["arena_bytes"] - short["arena_bytes"]) / 900, 0.05)
    # The states, the outputs and the outputs' gradient, and an index.
    assert per_step < 3.1 * batch * size * 4


def test_a_gradient_inside_a_scan_and_the_gradient_of_that(device):
    def descend(w, rate, xs):
        def step(w, x):
            return w - rate * grad(lambda w: ops.sum(ops.sin(w * x)))(w), None

        return ops.sum(ops.scan(step, w, xs)[0])

    def reference(w, rate, xs):
        for x in xs:
            w = w - rate * x * np.cos(w * x)
        return w

    assert_gradients(device, grad(descend, (0, 1, 2)), reference, (3,), (), (4, 3))


def test_a_second_derivative_through_nested_scans(device):
    def loss(w, xs):
        def row(h, x):
            h, ys = ops.scan(lambda h, x: (ops.sin(h * w + x), h * h), h, x)
            return h, ops.sum(ys)

        return ops.sum(ops.scan(row, w, xs)[1])

    def slope(w, xs):
        h = w = w + 1e-20j
        total = 0
        for x in xs.ravel():
            h, total = np.sin(h * w + x), total + h * h
        return total.imag * 1e20

    assert_gradients(device, grad(grad(loss), (0, 1)), slope, (), (2, 3))


def test_a_second_derivative_through_a_scan_needs_linear_memory_too():
    def loss(w, xs):
        return ops.sum(ops.scan(lambda h, x: 2 * [ops.tanh(h * w + x)], w, xs)[1] ** 2)

    curvature = grad(lambda w, xs: ops.sum(grad(loss)(w, xs) ** 2))
    short, long = (arena_bytes(curvature, (64,), (length, 64)) for length in (100, 1000))
    assert long < 10.5 * short


def test_a_stack_that_is_never_read_may_be_of_any_size(ir):
    def loss(h, xs):
        return ops.sum(ops.scan(lambda h, x: (h * x, h), h, xs)[1])

    with ir.create_empty_graph():
        xs = abele.graph_input((2**24, 64), abele.float32)
        assert grad(loss, 1)(xs[0], xs).shape == xs.shape


def test_a_scan_of_no_steps(device):
    def loss(h, xs):
        last, ys = ops.scan(lambda h, x: (h * x, h), h, xs)
        return 3 * last + ops.sum(ys)

    of_h, of_xs = evaluate(device, grad(loss, (0, 1)), np.float32(2), f32())
    assert (of_h, of_xs.shape) == (3, (0,))


def with_backward(backward):
    return custom_gradient(lambda x, *_: x * 2, backward)


def recursive(x):
    return custom_gradient(ops.exp, lambda g, _, x: g * recursive(x))(x)


MISUSE = [
    (TypeError, "grad: expected a function", lambda _: grad(3)),
    (TypeError, "grad: argnums must be", lambda _: grad(ops.sum, "0")),
    (ValueError, r"grad: argnums \[1\]", grad(ops.sum, 1)),
    (ValueError, r"grad: argnums \[0, -1\]", grad(ops.sum, (0, -1))),
    (TypeError, "grad: argument 0 must hold tensors, not float", lambda _: grad(ops.sum)([1.0])),
    (
        TypeError,
        r"grad: cannot differentiate .* int32\[\]",
        lambda _: grad(ops.sum)(abele.constant(1)),
    ),
    (ValueError, r"value_and_grad: .* one element, got float32\[2\]", value_and_grad(ops.exp)),
    (TypeError, r"grad: .* floating-point tensor, got bool\[\]", grad(lambda x: x[0] > 0)),
    (TypeError, "grad: .* not tuple; see has_aux", grad(lambda x: (x[0], x))),
    (TypeError, "grad: with has_aux", grad(ops.sum, has_aux=True)),
    (ValueError, "grad: .* graph_output", grad(lambda x: abele.graph_output(x) or x[0])),
    (ValueError, "recompute: .* graph_input", recompute(lambda x: abele.graph_input(**x.spec))),
    (
        ValueError,
        "autodiff: .* still being traced",
        recompute(lambda _: abele.transforms.autodiff(abele.gcg())),
    ),
    (
        ValueError,
        "grad: the function writes to",
        lambda x: grad(lambda y: ops.exp_(x)[0] * y[0])(x),
    ),
    (ValueError, r"custom_gradient: .* returned float32\[\]", with_backward(lambda g, *_: g[0])),
    (TypeError, r"custom_gradient: .* returned bool\[2\]", with_backward(lambda g, *_: g > 0)),
    (TypeError, r"custom_gradient: .* args\[0\], not float", with_backward(lambda *_: 1.0)),
    (ValueError, "custom_gradient: .* 2 gradients", lambda x: with_backward(lambda g, *_: g)(x, x)),
    (
        ValueError,
        "custom_gradient: .* not write",
        lambda x: with_backward(lambda *_: ops.exp_(x))(x),
    ),
    (ValueError, "custom_gradient: .* call itself", recursive),
    (
        ValueError,
        "autodiff: .* captures",
        grad(lambda x: custom_gradient(lambda: x[0], lambda *_: ())()),
    ),
]


@pytest.mark.parametrize(("error", "message", "misuse"), MISUSE, ids=[row[1] for row in MISUSE])
def test_misuse(device, error, message, misuse):
    def survive(x):
        with pytest.raises(error, match=f"^{message}.*{HERE}"):
            misuse(x)
        return x + 1

    assert evaluate(device, survive, f32(1, 2)).tolist() == [2, 3]


def test_a_tensor_out_of_reach_is_refused(ir):
    x = abele.constant(1.0)
    inner = ir.create_graph(lambda t: t, x).inputs[0]
    with pytest.raises(ValueError, match=f"^grad: tensor 't' belongs to graph.*{HERE}"):
        grad(lambda x: x * inner)(x)


def test_the_transforms_need_a_graph_of_the_same_ir():
    with abele.Ir().main_graph:
        x = load(np.float32(1), {})
    with pytest.raises(RuntimeError, match=f"^grad: .*{HERE}"):
        grad(ops.sum)(x)
    with abele.Ir().main_graph, pytest.raises(ValueError, match=f"^grad: .*another Ir.*{HERE}"):
        grad(ops.sum)(x)
