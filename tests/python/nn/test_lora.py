"""Adapters and LoRA-Pro, against their formulas in NumPy."""

import numpy as np
import pytest

import abele
from abele import nn, ops, optim

RNG = np.random.default_rng(0)
MODES = ["zero", "sylvester", "symmetry"]
X, Y = RNG.normal(size=(8, 5)), RNG.normal(size=(8, 4))


def adapted(weight, a, b, **options):
    layer = nn.Linear(*np.shape(weight)[::-1], bias=False)
    nn.add_lora(layer, "*", len(a), **options)
    layer.load({"weight": weight, "lora_A.weight": a, "lora_B.weight": b})
    return layer


def factors(layer):
    (adapter,) = nn.adapters_in(layer)
    return adapter.a.value.astype(np.float64), adapter.b.value.astype(np.float64)


def start():
    random = np.random.default_rng(1)
    return [random.normal(size=shape).astype(np.float32) for shape in [(4, 5), (2, 5), (4, 2)]]


def test_adding_changes_no_result_and_freezes_the_rest():
    model = nn.Sequential(nn.Linear(5, 400), nn.LayerNorm(400), nn.Linear(400, 4))
    before = abele.jit(model)(X)
    nn.add_lora(model, "2", r=3)
    nn.add_lora(model, "0", r=2)
    trained = {name: p.shape for name, p in model.parameters().items() if not p.frozen}
    assert trained == {
        "0.lora_A.weight": (2, 5),
        "0.lora_B.weight": (400, 2),
        "2.lora_A.weight": (3, 400),
        "2.lora_B.weight": (4, 3),
    }
    assert 0.049 < np.abs(nn.adapters_in(model)[1].a.value).max() <= 0.05
    np.testing.assert_allclose(abele.jit(model)(X), before, atol=1e-6)


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize(("options", "s"), [({}, 2), ({"alpha": 3, "rslora": True}, 3 / 2**0.5)])
def test_results_and_gradients(device, options, s, quick):
    w, a, b = start()
    layer, x = adapted(w, a, b, quick=quick, **options), nn.Parameter(X.reshape(2, 4, 5))
    wanted = {"x": x, **layer.select("lora_*").parameters()}
    with nn.mode(training=True):
        loss, grads = abele.jit(
            nn.value_and_grad(lambda: ops.sum(layer(x) * Y.reshape(2, 4, 4)), wanted), device
        )()
    merged, g = w + s * b @ a, Y.T @ X
    np.testing.assert_allclose(loss, np.sum(X @ merged.T * Y), rtol=1e-5)
    for actual, expected in zip(
        grads.values(), [Y @ merged, s * b.T @ g, s * g @ a.T], strict=True
    ):
        np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=2e-5)


def test_dropout_acts_on_the_adapter_alone():
    layer = adapted(np.eye(2), np.eye(2), np.eye(2), alpha=2, dropout=0.5, quick=True)

    def train(x):
        with nn.mode(training=True, seed=abele.constant(np.uint32([1, 2]))):
            return layer(x)

    assert set(abele.jit(train)(np.ones((50, 2))).flat) == {1, 3}


def test_merging_rounds_once_and_only_once():
    layer = adapted([[1.0]], [[1.0], [1.0]], [[2**-8, 2**-9]], alpha=2)
    layer.cast(abele.bfloat16, "weight")
    earlier = abele.jit(layer)
    earlier(np.ones(1))
    nn.merge_lora(layer)
    assert list(layer.parameters()) == ["weight"]
    assert (layer.weight.dtype, layer.weight.value.item()) == (abele.bfloat16, 1 + 2**-7)
    assert earlier(np.ones(1)) == abele.jit(layer)(np.ones(1)) == 1 + 2**-7
    with pytest.raises(ValueError, match="was it merged already"):
        nn.merge_lora(layer)


def test_what_cannot_be_adapted_or_merged():
    model = nn.Sequential(nn.Embedding(3, 2), nn.Linear(2, 3))
    model[1].weight = model[0].weight
    with pytest.raises(ValueError, match="'0' matches none of '1'"):
        nn.add_lora(model, "0")
    nn.add_lora(model, "1")
    with pytest.raises(ValueError, match="has an adapter already"):
        nn.add_lora(model, "*")
    with pytest.raises(ValueError, match="is tied"):
        nn.merge_lora(model)


@pytest.mark.parametrize(
    ("mode", "x"),
    [
        ("zero", [[0, 0], [0, 0]]),
        ("sylvester", [[0.02513, -0.30820], [-0.18122, 0.02116]]),
        ("symmetry", [[0.00926, -0.21296], [-0.32407, 0.03704]]),
    ],
)
def test_a_known_step(device, mode, x):
    a, b = np.float64([[1, 0, 1], [0, 2, 1]]), np.float64([[1, 0], [1, 1], [0, 2]])
    g = np.float64([[1, 2, 0], [0, 1, 3], [4, 0, 1]])
    layer = adapted(np.zeros((3, 3)), a, b)
    optimizer = optim.LoraPro(layer, 1, form="sgd", x_mode=mode, delta=0)
    abele.jit(lambda eye: optimizer.minimize(lambda: ops.sum(layer(eye) * g.T)), device)(np.eye(3))
    step_a, step_b = a - factors(layer)[0], b - factors(layer)[1]
    change = 2 * (b @ step_a + step_b @ a)
    np.testing.assert_allclose(27 * change, [[-5, 38, 32], [32, 43, 49], [92, -8, 43]], atol=1e-4)
    np.testing.assert_allclose(
        (step_a - np.linalg.pinv(b) @ g / 2) @ np.linalg.pinv(a), x, atol=1e-5
    )


def adjust(a, b, da, db, mode):
    p, q, eye = b.T @ b, a @ a.T, np.eye(len(a))
    pi, qi = np.linalg.inv(p + 1e-8 * eye), np.linalg.inv(q + 1e-8 * eye)
    sylvester = np.linalg.solve(np.kron(p, eye) + np.kron(eye, q), (-pi @ da @ a.T / 4).ravel())
    x = {
        "zero": 0 * eye,
        "sylvester": sylvester.reshape(p.shape),
        "symmetry": -pi @ b.T @ db @ qi / 8,
    }[mode]
    return pi @ da / 4 + x @ a, (db - b @ pi @ b.T @ db) @ qi / 4 - b @ x


def adam(state, g):
    state["t"] = t = state.get("t", 0) + 1
    state["m"] = m = 0.9 * state.get("m", 0) + 0.1 * g
    state["v"] = v = 0.999 * state.get("v", 0) + 0.001 * g * g
    return m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)


def clipped(pair):
    return [g * min(1, 0.3 / (np.hypot(*map(np.linalg.norm, pair)) + 1e-6)) for g in pair]


def expected_factors(w, a, b, form, mode, steps):
    states = [{}, {}]
    for _ in range(steps):
        g = 2 * (X @ (w + 2 * b @ a).T - Y).T @ X / Y.size
        grads = 2 * b.T @ g, 2 * g @ a.T
        if form == "full":
            step_a, step_b = adjust(a, b, *clipped(grads), "zero")
            d = adam(states[0], 2 * (b @ step_a + step_b @ a))
            step = adjust(a, b, 2 * b.T @ d, 2 * d @ a.T, mode)
        elif form == "sgd":
            step = adjust(a, b, *clipped(grads), mode)
        else:
            step = list(map(adam, states, clipped(adjust(a, b, *grads, mode))))
        a, b = a - 0.05 * step[0], b - 0.05 * step[1]
    return a, b


def squared_error(layer):
    return lambda x, y: ops.mean((layer(x) - y) ** 2)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("form", ["sgd", "efficient", "full"])
def test_the_first_steps_from_zero(device, form, mode):
    w, a, b = start()
    layer = adapted(w, a, 0 * b)
    optimizer = optim.LoraPro(layer, 0.05, form=form, x_mode=mode, max_grad_norm=0.3, accumulate=2)
    step = abele.jit(lambda x, y: optimizer.minimize(squared_error(layer), x, y), device)
    for _ in range(4):
        step(X, Y)
    expected = expected_factors(w, a.astype(np.float64), 0.0 * b, form, mode, 4)
    for actual, wanted in zip(factors(layer), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=2e-4)


@pytest.mark.parametrize(
    ("form", "option"), [("efficient", "shard_state"), ("full", "remote_state")]
)
def test_replicas_adjust_their_mean_gradient(form, option):
    layer, ir = adapted(*start()), abele.Ir(replication=2)
    optimizer = optim.LoraPro(
        layer, 0.05, form=form, x_mode="sylvester", max_grad_norm=0.3, **{option: True}
    )
    with ir.main_graph:
        streams = [abele.h2d_stream((4, size), abele.float32) for size in (5, 4)]
        optimizer.minimize(squared_error(layer), *map(ops.host_load, streams))
    session = abele.Session(ir)
    for _ in range(3):
        session.run(dict(zip(streams, (X.reshape(2, 4, 5), Y.reshape(2, 4, 4)), strict=True)))
    nn.Link(session).pull()
    expected = expected_factors(
        *(each.astype(np.float64) for each in start()), form, "sylvester", 3
    )
    for actual, wanted in zip(factors(layer), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-4)


def test_an_overflow_leaves_the_merged_moments():
    layer = adapted(*start())
    optimizer = optim.LoraPro(layer, form="full", loss_scaling=optim.LossScaling())
    abele.jit(lambda x, y: optimizer.minimize(squared_error(layer), x, y))(X * np.inf, Y)
    moments = optimizer.state.select("*.merged").parameters_and_state().values()
    assert [(each.shape, each.value.any()) for each in moments] == [((4, 5), False)] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x_mode": "best"}, "x_mode must be"),
        ({"form": "adam"}, "form must be"),
        ({"form": "full", "weight_decay": 0.1}, "takes no weight decay"),
        ({"form": "full", "shard_state": True}, "cannot be sharded"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        optim.LoraPro(adapted(*start()), **options)
