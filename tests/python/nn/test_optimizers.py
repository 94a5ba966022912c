"""Optimizers against their definitions in NumPy, on a least-squares problem."""

import math

import numpy as np
import pytest

import abele
from abele import nn, ops, optim

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 5)).astype(np.float32), RNG.normal(size=(12, 3)).astype(np.float32)
START = {"weight": RNG.normal(size=(3, 5)), "bias": RNG.normal(size=3)}
STEPS = 6


def new_model():
    model = nn.Linear(5, 3)
    model.load(START)
    return model


def squared_error(model):
    return lambda x, y: ops.mean((ops.cast(model(x), abele.float32) - y) ** 2)


def stepper(model, optimizer, device="cpu"):
    return abele.jit(lambda x, y: optimizer.minimize(squared_error(model), x, y), device)


def sgd(momentum=0, nesterov=False):
    def update(w, g, state, lr, decay):
        g = g + decay * w
        state["v"] = momentum * state.get("v", 0) + g
        return w - lr * (g + momentum * state["v"] if nesterov else state["v"])

    return update


def adamw(w, g, state, lr, decay):
    state["t"] = t = state.get("t", 0) + 1
    state["m"] = m = 0.9 * state.get("m", 0) + 0.1 * g
    state["v"] = v = 0.999 * state.get("v", 0) + 0.001 * g * g
    return w * (1 - lr * decay) - lr * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)


def expected(update, rates=(0.1, 0.1), decays=(0, 0), max_norm=math.inf, factors=(1,) * STEPS):
    weights, states = list(START.values()), [{}, {}]
    for factor in factors:
        error = 2 * (X @ weights[0].T + weights[1] - Y) / Y.size
        grads = [error.T @ X, error.sum(0)]
        scale = min(1, max_norm / (math.hypot(*map(np.linalg.norm, grads)) + 1e-6))
        parts = zip(weights, grads, states, rates, decays, strict=True)
        weights = [update(w, scale * g, s, factor * lr, decay) for w, g, s, lr, decay in parts]
    return weights


def assert_weights(model, weights, tolerance=1e-5):
    for parameter, value in zip(model.parameters().values(), weights, strict=True):
        np.testing.assert_allclose(parameter.value, value, atol=tolerance)


CASES = {
    "sgd": (optim.SGD, {}, expected(sgd())),
    "momentum": (
        optim.SGD,
        {"momentum": 0.9, "weight_decay": 0.1},
        expected(sgd(0.9), decays=(0.1, 0.1)),
    ),
    "nesterov": (optim.SGD, {"momentum": 0.5, "nesterov": True}, expected(sgd(0.5, True))),
    "adamw": (optim.AdamW, {}, expected(adamw, decays=(0.01, 0.01))),
    "groups": (
        optim.AdamW,
        {"weight_decay": 0.3, "groups": [optim.Group("bias", 0.02, 0), optim.Group("*", 0.05)]},
        expected(adamw, (0.05, 0.02), (0.3, 0)),
    ),
    "clipped": (
        optim.SGD,
        {"max_grad_norm": 0.5, "momentum": 0.9},
        expected(sgd(0.9), max_norm=0.5),
    ),
    "accumulated": (optim.SGD, {"accumulate": 3}, expected(sgd())),
    "remote": (optim.AdamW, {"remote_state": True}, expected(adamw, decays=(0.01, 0.01))),
    "scaled": (optim.SGD, {"loss_scaling": optim.LossScaling(8, 2)}, expected(sgd())),
    "scheduled": (
        optim.SGD,
        {"schedule": lambda n: 1 / (n + 1)},
        expected(sgd(), factors=1 / np.arange(1, STEPS + 1)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_updates(device, case):
    kind, options, weights = CASES[case]
    model = new_model()
    step = stepper(model, kind(model, 0.1, **options), device)
    first = step(X, Y)
    for _ in range(STEPS - 1):
        step(X, Y)
    assert first["loss"] == pytest.approx(np.mean((X @ START["weight"].T + START["bias"] - Y) ** 2))
    assert_weights(model, weights)


@pytest.mark.parametrize("accumulate", [1, 3])
@pytest.mark.parametrize("remote_state", [False, True])
@pytest.mark.parametrize("shard_state", [False, True])
def test_replicas_take_the_step_of_one(shard_state, remote_state, accumulate):
    model, ir = new_model(), abele.Ir(replication=4)
    options = {"shard_state": shard_state, "remote_state": remote_state, "accumulate": accumulate}
    optimizer = optim.AdamW(model, 0.1, max_grad_norm=0.5, **options)
    with ir.main_graph:
        streams = [abele.h2d_stream((3, size), abele.float32) for size in (5, 3)]
        optimizer.minimize(squared_error(model), *map(ops.host_load, streams))
    session = abele.Session(ir)
    link = nn.Link(session)
    for _ in range(STEPS):
        session.run(dict(zip(streams, (X.reshape(4, 3, 5), Y.reshape(4, 3, 3)), strict=True)))
    link.pull()
    assert_weights(model, expected(adamw, decays=(0.01, 0.01), max_norm=0.5))
    assert optimizer.state.parameters_and_state()[
        "__optimizer__.state.weight.exp_avg"
    ].value.shape == (3, 5)


@pytest.mark.cpu_only
def test_state_that_is_sharded_or_remote_leaves_the_device():
    def device_bytes(**options):
        model, ir = nn.Linear(512, 512, bias=False), abele.Ir(replication=4)
        with ir.main_graph:
            x = ops.host_load(abele.h2d_stream((1, 512), abele.float32))
            optim.AdamW(model, **options).minimize(lambda: ops.sum(model(x)))
        stats = abele.Session(ir).stats()
        return stats["arena_bytes"] / 2**20, stats["remote_bytes"] / 2**20

    assert device_bytes(shard_state=True)[0] < device_bytes()[0] - 0.7
    assert device_bytes(remote_state=True)[1] == 2
    assert device_bytes(shard_state=True, remote_state=True)[1] == 0.5


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (optim.warmup(4), [0.25, 0.5, 0.75, 1, 1]),
        (optim.step_decay(2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
        (optim.linear(6, 2, 0.2), [0.5, 1, 1, 0.8, 0.6, 0.4, 0.2, 0.2]),
        (optim.cosine(3), [1, 0.75, 0.25, 0, 0]),
    ],
)
def test_schedules(schedule, factors):
    model = new_model()
    step = stepper(model, optim.SGD(model, 0.1, schedule=schedule))
    np.testing.assert_allclose([10 * step(X, Y)["lr"] for _ in factors], factors, atol=1e-6)


def test_the_rate_changes_without_tracing_again():
    model, traces = new_model(), []
    optimizer = optim.SGD(model, 0.1, schedule=lambda n: traces.append(n) or n * 0 + 1)
    step = stepper(model, optimizer)
    step(X, Y)
    optimizer.lr /= 2
    step(X, Y)
    assert len(traces) == 1
    assert_weights(model, expected(sgd(), factors=(1, 0.5)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(abele.float16, 3e-3), (abele.bfloat16, 2e-2)])
def test_sixteen_bits_keep_float32_masters(dtype, tolerance):
    model = new_model()
    scaling = optim.LossScaling(256) if dtype == abele.float16 else None
    step = stepper(model, optim.SGD(model, 0.1, compute_dtype=dtype, loss_scaling=scaling))
    for _ in range(STEPS):
        step(X, Y)
    assert_weights(model, expected(sgd()), tolerance)
    assert np.abs(model.weight.value - expected(sgd())[0]).max() > 1e-5
    assert (model.weight.value.astype(dtype.as_numpy()) != model.weight.value).all()


def test_an_overflow_skips_the_step_and_halves_the_scale(device):
    model = new_model()
    step = stepper(model, optim.AdamW(model, 0.1, loss_scaling=optim.LossScaling(8, 2)), device)
    batches = [X, np.full_like(X, np.inf), X, X, X]
    assert [step(x, Y)["loss_scale"] for x in batches] == [8, 8, 4, 4, 8]
    assert_weights(model, expected(adamw, decays=(0.01, 0.01), factors=[1] * 4))


def test_scaling_saves_a_gradient_that_float16_would_lose():
    def moved(scaling):
        model = nn.Linear(1, 1, bias=False)
        model.weight.value = [[0.0]]
        optimizer = optim.SGD(model, 1, compute_dtype=abele.float16, loss_scaling=scaling)
        abele.jit(lambda x: optimizer.minimize(lambda: ops.cast(model(x), abele.float32) * 2**-26))(
            np.ones(1)
        )
        return -model.weight.value.item()

    assert (moved(None), moved(optim.LossScaling(1))) == (2**-26, 0)


def test_parts_count_by_their_weight():
    w = nn.Parameter(0.0)
    optimizer = optim.SGD({"w": w}, 1, accumulate=3)

    def objective(x):
        count = ops.sum(ops.cast(x > 0, abele.float32))
        return {"loss": ops.sum(x * (w + 1)) / count, "batch_weight": count}

    figures = abele.jit(lambda x: optimizer.minimize(objective, x))(np.float32([1, 2, 9, 0, 0, 0]))
    assert (figures["loss"], w.value) == (4, -4)


def test_what_is_frozen_stays():
    model = new_model()
    model.freeze("weight")
    optimizer = optim.AdamW(model, 0.1)
    stepper(model, optimizer)(X, Y)
    assert_weights(model, [START["weight"], expected(adamw, (0, 0.1), (0, 0.01), factors=[1])[1]])
    assert not any(".weight." in name for name in optimizer.state.parameters_and_state())
    model.unfreeze()
    with pytest.raises(ValueError, match="'weight' was frozen or unfrozen after"):
        stepper(model, optimizer)(X, Y)


def test_each_step_and_part_drops_other_elements():
    w, drop = nn.Parameter(np.zeros(64)), nn.Dropout()
    optimizer = optim.SGD({"w": w}, 1, accumulate=2)
    step = abele.jit(lambda: optimizer.minimize(lambda _: -ops.sum(drop(w)), ops.arange(2)))
    step()
    first = w.value
    step()
    assert set(first) == {0, 1, 2}
    assert (w.value != 2 * first).any()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lr": -1}, ValueError, "lr must be finite and not negative"),
        ({"lr": "fast"}, TypeError, "lr cannot be 'fast'"),
        ({"betas": (1, 0)}, ValueError, "must lie in"),
        ({"acumulate": 2}, TypeError, "no option 'acumulate'"),
        ({"groups": [optim.Group("head")]}, ValueError, "'head' matches no parameter"),
        ({"groups": [{"lr": 1}]}, TypeError, "each group must be"),
        ({"compute_dtype": abele.int32}, ValueError, "compute_dtype must be"),
        ({"accumulate": 5}, ValueError, r"cannot cut float32\[12,5\] into 5 parts"),
        ({"schedule": lambda _: 1.0}, TypeError, "a Tensor from the schedule"),
    ],
)
def test_bad_options(options, error, message):
    model = new_model()
    with pytest.raises(error, match=message):
        stepper(model, optim.AdamW(model, **options))(X, Y)


def test_an_objective_must_compute_its_loss_from_its_batch():
    model = new_model()
    with pytest.raises(ValueError, match="reads none of the parameters"):
        abele.jit(lambda x: optim.SGD(model).minimize(lambda loss=ops.sum(model(x)): loss))(X)  # noqa: B008
    with pytest.raises(ValueError, match="must be given the batch"):
        abele.jit(lambda x: optim.SGD(model, accumulate=2).minimize(lambda: ops.sum(model(x))))(X)
