"""Programs in the style of PopXL's guide, through `import popxl`."""

import numpy as np
import pytest

import popxl
from popxl import ops
from popxl.ops.call import CallSiteInfo


def stream_in(shape, dtype=popxl.float32):
    stream = popxl.h2d_stream(shape, dtype, name="input")
    return stream, ops.host_load(stream, "x")


def stream_out(t):
    stream = popxl.d2h_stream(t.shape, t.dtype, name="output")
    ops.host_store(stream, t)
    return stream


def run(ir, inputs=None):
    with popxl.Session(ir, "ipu_model") as session:
        return session.run(inputs)


class Linear(popxl.Module):
    def __init__(self, activation=None):
        self.activation = activation

    def build(self, x: popxl.Tensor, out_features: int, bias: bool = True):
        self.W = popxl.graph_input((x.shape[-1], out_features), popxl.float32, "W")
        y = x @ self.W
        if bias:
            self.b = popxl.graph_input((out_features,), popxl.float32, "b")
            y = y + self.b
        return self.activation(y) if self.activation else y


def test_a_session_is_entered_twice():
    ir = popxl.Ir()
    with ir.main_graph:
        (a, x), (b, y) = stream_in([1]), stream_in([1])
        total = stream_out(ops.add(x, y))
    session = popxl.Session(ir, "ipu_model")
    inputs = {a: np.float32([1]), b: np.float32([2])}
    mine = np.zeros(1, np.float32)
    with session:
        assert session.run(inputs)[total].tolist() == [3]
    with session:
        assert session.run_with_outputs(inputs, {total: mine}) is None
    assert mine.tolist() == [3]


def test_a_write_in_sequence_and_by_reference():
    def advance(x):
        ops.var_updates.copy_var_update_(x, x + popxl.graph_input(**x.spec))

    ir = popxl.Ir()
    with ir.main_graph, popxl.in_sequence():
        x = popxl.variable(1, popxl.int8)
        info = ops.call_with_info(ir.create_graph(advance, x), x, popxl.constant(1, popxl.int8))
        info.set_parent_input_modified(x)
        output = stream_out(x)
    np.testing.assert_array_equal(run(ir)[output], np.int8(2), strict=True)


def test_a_loop_that_streams():
    ir = popxl.Ir()
    with ir.main_graph:
        source = popxl.h2d_stream((2, 2), popxl.float32)
        output = popxl.d2h_stream((2, 2), popxl.float32)
        linear = Linear()

        def body(_):
            y = linear(ops.host_load(source), 2)
            ops.host_store(output, y)
            return y

        x = ops.init((2, 2), popxl.float32, "init")
        graph = ir.create_graph(body, x)
        weights = {linear.W: popxl.variable(np.ones((2, 2))), linear.b: popxl.variable(np.ones(2))}
        ops.repeat(graph, 8, x, inputs_dict=weights)
    ir.num_host_transfers = 8
    data = np.random.default_rng(0).random((8, 2, 2), np.float32)
    expected = data @ np.ones((2, 2), np.float32) + 1
    np.testing.assert_array_equal(run(ir, {source: data})[output], expected)


def test_when_variables_move():
    ir = popxl.Ir()
    with ir.main_graph:
        a, b = popxl.variable(3), popxl.constant(1)
        total = stream_out(a + b)
    session = popxl.Session(ir, "ipu_model")
    session.write_variable_data(a, np.array(5, np.int32))
    with session:
        with session:
            assert session.get_tensor_data(a) == 5
        assert session.is_attached
        assert session.run()[total] == 6
        assert session.get_tensor_data(b) == 1
        assert session.get_tensors_data([a, b]) == {a: 5, b: 1}
        session.write_variable_data(a, np.array(5, np.int32))
        assert session.get_tensor_data(a) == 5
        assert session.run()[total] == 6
    assert not session.is_attached
    assert session.get_tensors_data([a, b]) == {a: 5, b: 1}
    assert (session.stats()["uploads"], session.stats()["downloads"]) == (2, 2)


def test_float8_inference():
    rng = np.random.default_rng(0)
    # Eighths are exact in float8_143.
    images, filters = (rng.integers(0, 8, s) / 8 for s in [(2, 10, 5, 5), (20, 10, 3, 3)])
    ir = popxl.Ir()
    with ir.main_graph:
        source, x = stream_in(images.shape, popxl.float16)
        x = ops.pow2scale_cast_to_fp8(x, data_type=popxl.float8_143, log2_scale=popxl.constant(0))
        narrow = popxl.fp8_utils.host_pow2scale_cast_to_fp8(filters, popxl.float8_143, 0, False)
        arguments = x, popxl.variable(narrow, popxl.float8_143), popxl.variable(1)
        graph = ir.create_graph(
            lambda x, w, s: ops.gelu(ops.conv_pow2scaled(x, w, s, stride=[1, 1])), *arguments
        )
        output = stream_out(ops.call_with_info(graph, *arguments).outputs[0])
    windows = np.lib.stride_tricks.sliding_window_view(images, (3, 3), (2, 3))
    expected = np.float16(2 * np.einsum("ncyxij,ocij->noyx", windows, filters))
    result = run(ir, {source: np.float16(images)})[output]
    np.testing.assert_array_equal(result, expected, strict=True)


def gelu_and_slope(z):
    k = np.sqrt(2 / np.pi)
    t = np.tanh(k * (z + 0.044715 * z**3))
    return z * (1 + t) / 2, (1 + t + z * (1 - t * t) * k * (1 + 3 * 0.044715 * z * z)) / 2


def numpy_step(weights, images, labels, rate):
    x = images.reshape(8, 784).astype(np.float64)
    hidden, slope0 = gelu_and_slope(x @ weights["W0"] + weights["b0"])
    scores, slope1 = gelu_and_slope(hidden @ weights["W1"] + weights["b1"])
    probs = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    d1 = (probs - np.eye(10)[labels]) / 8 * slope1
    d0 = d1 @ weights["W1"].T * slope0
    grads = {"W0": x.T @ d0, "b0": d0.sum(0), "W1": hidden.T @ d1, "b1": d1.sum(0)}
    updated = {name: weights[name] - rate * grad for name, grad in grads.items()}
    return scores, -np.log(probs[np.arange(8), labels]).mean(), updated


def network(ir, images, weights):
    variables = {name: popxl.variable(data, name=name) for name, data in weights.items()}
    x, calls = images.reshape((-1, 784)), []
    for i, width in enumerate([32, 10]):
        layer = Linear(ops.gelu)
        graph = ir.create_graph(layer, x, width)
        bound = {layer.W: variables[f"W{i}"], layer.b: variables[f"b{i}"]}
        calls.append(ops.call_with_info(graph, x, inputs_dict=bound))
        x = calls[-1].outputs[0]
    return variables, calls, x


def test_mnist_steps():
    rng, rate = np.random.default_rng(0), 0.05
    shapes = {"W0": (784, 32), "b0": (32,), "W1": (32, 10), "b1": (10,)}
    weights = {name: rng.normal(0, 0.02, shape) for name, shape in shapes.items()}

    ir = popxl.Ir()
    ir.replication_factor = 1
    with ir.main_graph, popxl.in_sequence():
        image_stream, images = stream_in((8, 28, 28))
        label_stream, labels = stream_in((8,), popxl.int32)
        variables, (first, second), scores = network(ir, images, weights)
        assert isinstance(first, CallSiteInfo)
        loss, dx = ops.nll_loss_with_softmax_grad(ops.softmax(scores, axis=-1), labels)

        info = popxl.transforms.autodiff(second.called_graph)
        backward = ops.call_with_info(info.graph, dx, inputs_dict=info.inputs_dict(second))
        grads = info.fwd_parent_ins_to_grad_parent_outs(second, backward)
        graph = first.called_graph
        info = popxl.transforms.autodiff(graph, grads_required=graph.inputs[1:])
        grads[variables["W0"]], grads[variables["b0"]] = ops.call(
            info.graph, grads[first.outputs[0]], inputs_dict=info.inputs_dict(first)
        )
        for variable in variables.values():
            ops.scaled_add_(variable, grads[variable], b=-rate)
        loss_stream = stream_out(loss)

    with popxl.Session(ir, "ipu_model") as session:
        for _ in range(4):
            batch, classes = np.float32(rng.normal(size=(8, 28, 28))), rng.integers(0, 10, 8)
            _, expected, weights = numpy_step(weights, batch, classes, rate)
            outputs = session.run({image_stream: batch, label_stream: classes})
            assert outputs[loss_stream] == pytest.approx(expected, rel=1e-5)
    trained = {t.name: data for t, data in session.get_tensors_data(variables.values()).items()}

    ir = popxl.Ir()
    with ir.main_graph:
        image_stream, images = stream_in((8, 28, 28))
        variables, _, scores = network(ir, images, {k: np.zeros(s) for k, s in shapes.items()})
        output = stream_out(scores)
    session = popxl.Session(ir, "ipu_model")
    session.write_variables_data({t: trained[t.name] for t in variables.values()})
    with session:
        result = session.run({image_stream: batch})[output]
    np.testing.assert_allclose(result, numpy_step(weights, batch, classes, 0)[0], atol=1e-6)
