"""Layers against NumPy in float64. tests/crosscheck sets them against PyTorch."""

import math

import numpy as np
import pytest

import abele
from abele import nn, ops

RNG = np.random.default_rng(0)
SEED = np.uint32([5, 6])


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def scrambled(layer):
    """Gives its parameters, which are no longer zeros or ones, in float64."""
    for parameter in layer.parameters().values():
        parameter.value = 0.5 * normal(*parameter.shape)
    return {name: each.value.astype(np.float64) for name, each in layer.parameters().items()}


def in_training(layer):
    def call(seed, *args, **kwargs):
        with nn.mode(training=True, seed=seed):
            return layer(*args, **kwargs)

    return call


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_linear(device):
    layer, x = nn.Linear(3, 4), normal(2, 5, 3)
    p = scrambled(layer)
    assert_close(abele.jit(layer, device)(x), x @ p["weight"].T + p["bias"])


def test_the_padding_row_starts_as_zeros_and_has_no_gradient(device):
    layer, indices = nn.Embedding(3, 2, padding_idx=-2), np.int32([0, 1, 1, 2, 2])
    assert [row.any() for row in layer.weight.value] == [True, False, True]
    assert_close(abele.jit(layer, device)(indices), layer.weight.value[indices])
    total = nn.value_and_grad(lambda i: ops.sum(layer(i)), layer.parameters())
    assert abele.jit(total, device)(indices)[1]["weight"].tolist() == [[1, 1], [0, 0], [2, 2]]


def test_conv1d(device):
    layer, x = nn.Conv1d(2, 3, 2, stride=2, padding=1, dilation=3), normal(2, 2, 8)
    p = scrambled(layer)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1)]), 4, 2)
    expected = np.einsum("bcwk,ock->bow", windows[:, :, ::2, ::3], p["weight"])
    assert_close(abele.jit(layer, device)(x), expected + p["bias"][:, None])


def test_conv2d(device):
    layer, x = nn.Conv2d(4, 6, (3, 2), padding=(1, 0), groups=2, bias=False), normal(2, 4, 5, 4)
    weight = scrambled(layer)["weight"].reshape(2, 3, 2, 3, 2)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)]).reshape(2, 2, 2, 7, 4)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (3, 4))
    expected = np.einsum("bgchwij,gocij->bgohw", windows, weight).reshape(2, 6, 5, 3)
    assert_close(abele.jit(layer, device)(x), expected)


def test_norms(device):
    x = normal(2, 4, 4)
    layer, rms, group = nn.LayerNorm(4), nn.RMSNorm(4), nn.GroupNorm(2, 4)
    p, q, r = map(scrambled, (layer, rms, group))
    assert_close(abele.jit(layer, device)(x), standardised(x, 2) * p["weight"] + p["bias"])
    size = np.sqrt(np.mean(x * x, 2, keepdims=True) + 1e-6)
    assert_close(abele.jit(rms, device)(x), x / size * q["weight"])
    grouped = standardised(x.reshape(2, 2, 8), 2).reshape(x.shape)
    assert_close(abele.jit(group, device)(x), grouped * r["weight"][:, None] + r["bias"][:, None])


def test_batch_norm_trains_and_evaluates_on_the_same_state(device):
    layer, x = nn.BatchNorm(3, momentum=0.25), 2 * normal(4, 3, 5) + 1
    train = abele.jit(in_training(layer), device)
    assert_close(train(SEED, x), standardised(x, (0, 2)))
    mean, variance = 0.25 * x.mean((0, 2)), 0.75 + 0.25 * x.var((0, 2), ddof=1)
    expected = (x - mean[:, None]) / np.sqrt(variance[:, None] + 1e-5)
    assert_close(abele.jit(layer, device)(x), expected)
    layer.freeze()
    assert_close(abele.jit(in_training(layer), device)(SEED, x), expected)
    assert layer.num_batches_tracked.value == 1


def test_a_synchronised_batch_norm_sees_the_batches_of_all_replicas():
    layer, x, weights = nn.BatchNorm(3, sync=True), 2 * normal(2, 2, 3, 5) + 1, normal(2, 2, 3, 5)
    ir = abele.Ir(replication=2)
    with ir.main_graph, nn.mode(training=True):
        own, factors = (ops.host_load(abele.h2d_stream((2, 3, 5), abele.float32, n)) for n in "xw")
        grad, y = abele.grad(lambda t: (ops.sum((y := layer(t)) * factors), y), has_aux=True)(own)
        for name, result in (("y", y), ("grad", grad)):
            ops.host_store(abele.d2h_stream(result.shape, result.dtype, name), result)
    session = abele.Session(ir).by_name()
    results, axes = session.run({"x": x, "w": weights}), (0, 1, 3)
    y = standardised(x, axes)
    centred = (
        weights - weights.mean(axes, keepdims=True) - y * (weights * y).mean(axes, keepdims=True)
    )
    assert_close(results["y"], y)
    assert_close(results["grad"], centred / np.sqrt(x.var(axes, keepdims=True) + 1e-5))
    assert_close(session.get_tensor_data("running_var"), 0.9 + 0.1 * x.var(axes, ddof=1))


def test_dropout(device):
    layer, x = nn.Dropout(0.25), np.full(4000, 3, np.float32)
    assert_close(abele.jit(layer, device)(x), x)
    twice = abele.jit(in_training(lambda x: (layer(x), layer(x))), device)
    results = [*twice(SEED, x), *twice(SEED + np.uint32([0, 1]), x)]
    for number, y in enumerate(results):
        assert_close(np.unique(y), [0, 4])
        assert abs(np.mean(y == 0) - 0.25) < 0.03
        assert all(abs(np.corrcoef(y, other)[0, 1]) < 0.07 for other in results[:number])


def test_dropout_needs_a_seed():
    with pytest.raises(RuntimeError, match="need a mode with a seed"):
        abele.jit(in_training(nn.Dropout()))(None, normal(2))


def attention(p, query, source, mask):
    weights = [p[name] for name in p if name.endswith("_proj_weight")]
    weights = weights if len(weights) == 3 else np.split(*weights, 3)
    biases = np.split(p["in_proj_bias"], 3)
    q, k, v = (
        (x @ w.T + b).reshape(*x.shape[:2], 2, 4)
        for x, w, b in zip((query, source, source), weights, biases, strict=True)
    )
    scores = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / 2) * mask
    mixed = np.einsum("bhqk,bkhd->bqhd", scores / scores.sum(-1, keepdims=True), v)
    return mixed.reshape(query.shape) @ p["out_proj.weight"].T + p["out_proj.bias"]


# So little dropout drops nothing here, but takes the other way through the layer.
@pytest.mark.parametrize("dropout", [0, 1e-9])
def test_attention(device, dropout):
    layer, x, source = nn.MultiheadAttention(8, 2, dropout), normal(2, 3, 8), normal(2, 5, 8)
    p, mask = scrambled(layer), np.tri(3, 5, 1, bool)[::-1]
    call = abele.jit(in_training(layer), device)
    assert_close(call(SEED, x, causal=True), attention(p, x, x, np.tri(3)))
    assert_close(call(SEED, x, source, mask=mask), attention(p, x, source, mask))


def test_attention_to_a_source_of_another_width(device):
    layer, x, source = nn.MultiheadAttention(8, 2, kdim=6, vdim=6), normal(2, 3, 8), normal(2, 5, 6)
    p = scrambled(layer)
    assert list(p)[:3] == ["q_proj_weight", "k_proj_weight", "v_proj_weight"]
    assert_close(abele.jit(layer, device)(x, source), attention(p, x, source, 1))


def test_a_cache_gives_what_the_whole_sequence_does(device):
    layer, x = nn.MultiheadAttention(8, 2), normal(2, 5, 8)
    expected = attention(scrambled(layer), x, x, np.tri(5))
    held = abele.state([np.zeros((2, 7, 2, 4))] * 2)
    step = abele.jit(lambda held, x, at: layer(x, cache=nn.KeyValueCache(*held, at)), device)
    for start, stop in [(0, 3), (3, 4), (4, 5)]:
        assert_close(step(held, x[:, start:stop], np.int32(start)), expected[:, start:stop])


def gru_cell(from_x, from_h, state):
    (xr, xz, xn), (hr, hz, hn) = np.split(from_x, 3, 1), np.split(from_h, 3, 1)
    z = sigmoid(xz + hz)
    return [(1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn) + z * state[0]]


def lstm_cell(from_x, from_h, state):
    i, f, g, o = np.split(from_x + from_h, 4, 1)
    c = sigmoid(f) * state[1] + sigmoid(i) * np.tanh(g)
    return [sigmoid(o) * np.tanh(c), c]


@pytest.mark.parametrize(
    ("kind", "cell", "states"), [(nn.GRU, gru_cell, 1), (nn.LSTM, lstm_cell, 2)]
)
def test_recurrent(device, kind, cell, states):
    layer, x, initial = kind(3, 4, 2, bidirectional=True), normal(2, 5, 3), normal(states, 4, 2, 4)
    p = scrambled(layer)
    y, final = abele.jit(layer, device)(x, initial[0] if states == 1 else tuple(initial))
    finals = []
    for level in range(2):
        outputs = np.zeros((2, 2, 5, 4))
        for way, (suffix, times) in enumerate([("", range(5)), ("_reverse", range(4, -1, -1))]):
            own = {
                key.split("_l")[0]: w for key, w in p.items() if key.endswith(f"l{level}{suffix}")
            }
            state = initial[:, 2 * level + way]
            for t in times:
                from_x = x[:, t] @ own["weight_ih"].T + own["bias_ih"]
                state = cell(from_x, state[0] @ own["weight_hh"].T + own["bias_hh"], state)
                outputs[way, :, t] = state[0]
            finals.append(state)
        x = np.concatenate(outputs, 2)
    assert_close(y, x)
    assert_close(np.reshape(final, initial.shape), np.swapaxes(finals, 0, 1))


@pytest.mark.parametrize(
    ("layer", "name", "bound"),
    [
        (nn.Linear(100, 300), "weight", 0.1),
        (nn.Linear(4, 9000), "bias", 0.5),
        (nn.Conv2d(50, 200, 2, groups=2), "weight", 0.1),
        (nn.MultiheadAttention(96, 2), "in_proj_weight", 0.125),
        (nn.LSTM(50, 100), "weight_ih_l0", 0.1),
    ],
)
def test_initial_values_are_uniform(layer, name, bound):
    values = layer.parameters()[name].value / bound
    assert 0.99 < np.abs(values).max() <= 1
    assert abs(values.mean()) < 0.03
    assert abs(values.std() - 1 / math.sqrt(3)) < 0.02


def test_embeddings_start_normal():
    values = nn.Embedding(300, 100).weight.value
    moments = [np.mean(values**power) for power in (1, 2, 4)]
    assert (np.abs(np.subtract(moments, [0, 1, 3])) < [0.03, 0.04, 0.25]).all()


def test_the_compute_dtype_is_part_of_a_signature():
    call = abele.jit(nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4)))
    with nn.mode(compute_dtype=abele.bfloat16):
        assert call(normal(2, 3)).dtype.name == "bfloat16"
    assert call(normal(2, 3)).dtype == np.float32


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Linear(0, 1), "in_features must be positive"),
        (lambda: nn.Embedding(2, 2, 2), "padding_idx 2 is not among 2 rows"),
        (lambda: nn.Conv2d(2, 2, (1, 1, 1)), "there are 2 spatial axes"),
        (lambda: nn.Conv1d(3, 2, 1, groups=2), "cannot be divided into 2 groups"),
        (lambda: nn.Dropout(1), r"p must lie in \[0, 1\)"),
        (lambda: nn.MultiheadAttention(5, 2), "among 2 heads"),
        (lambda: nn.GRU(1, 1, 0), "num_layers must be positive"),
    ],
)
def test_bad_sizes(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_masks_have_the_batch_first():
    layer, x = nn.MultiheadAttention(8, 2), normal(2, 2, 8)
    keys = np.array([[True, False], [True, True]])
    expected = attention(scrambled(layer), x, x, keys[:, None, None])
    assert_close(abele.jit(layer)(x, key_mask=keys), expected)
    assert_close(abele.jit(layer)(x, mask=keys[:, None].repeat(2, 1)), expected)


def test_dropout_in_a_loop_needs_a_seed_for_each_trip():
    drop, rows = nn.Dropout(), np.ones((3, 64))
    with pytest.raises(RuntimeError, match="each trip of the loop would draw the same"):
        abele.jit(in_training(lambda xs: ops.scan(lambda _, x: (None, drop(x)), None, xs)))(
            SEED, rows
        )

    def trip(_, given):
        with nn.mode(seed=given[0]):
            return None, drop(given[1])

    def seeded(xs):
        return ops.scan(trip, None, (ops.stack(ops.split_random_seed(nn.next_seed(), 3)), xs))[1]

    assert len(np.unique(abele.jit(in_training(seeded))(SEED, rows), axis=0)) == 3


def test_an_overflow_in_float16_leaves_the_running_statistics():
    layer = nn.BatchNorm(1)
    abele.jit(in_training(layer))(SEED, np.float16([[1], [np.inf]]))
    assert (layer.running_mean.value, layer.running_var.value) == (0, 1)


def test_settings_can_be_read_and_not_changed():
    layer = nn.Dropout(0.25)
    assert layer.p == 0.25
    with pytest.raises(TypeError, match="'p' is fixed"):
        layer.p = 0
    with pytest.raises(TypeError, match="'out_proj' is taken"):
        nn.MultiheadAttention(2, 1).out_proj = nn.Linear(2, 2)
