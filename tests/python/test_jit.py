"""`jit` and `state`."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest

import abele
from abele import ops


def test_a_function_of_tensors_becomes_one_of_arrays(device):
    affine = abele.jit(lambda x, w: x @ w + 1, device)
    x, w = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(4, 3).T
    np.testing.assert_array_equal(affine(x, w), np.float32(x @ w + 1), strict=True)


def test_it_compiles_once_for_each_shape_dtype_and_static_value():
    traces = []

    @abele.jit
    def scale(x, factor):
        traces.append((x.shape, x.dtype.name, factor))
        return x * factor

    for size, dtype, factor in 2 * [(2, "f", 2), (3, "f", 2), (2, "i", 2), (2, "f", 3)]:
        assert scale(np.ones(size, dtype), factor).tolist() == [factor] * size
    assert len(traces) == len(set(traces)) == 4
    assert [np.signbit(scale(np.float32(1), zero)) for zero in (0.0, -0.0)] == [False, True]


def test_arguments_and_results_nest():
    class Pair(NamedTuple):
        a: object
        b: object

    @abele.jit
    def combine(pair, *, extra):
        return {"sum": pair.a + pair.b[0], "rest": Pair(-extra["x"], None)}

    result = combine(Pair(np.int32(1), [np.int32(2)]), extra={"x": np.int32(5)})
    assert result == {"sum": 3, "rest": Pair(-5, None)}
    assert isinstance(result["rest"], Pair)


def test_an_unhashable_static_argument_is_refused():
    with pytest.raises(TypeError, match=r"jit: .* not set \(.*test_jit.py:\d+\)"):
        abele.jit(lambda x: x)({1})


def test_data_that_is_not_numeric_is_refused():
    with pytest.raises(TypeError, match=r"state: .* not None \(.*test_jit.py:\d+\)"):
        abele.state({"w": None})
    with pytest.raises(TypeError, match=r"jit: .* not <U1 \(.*test_jit.py:\d+\)"):
        abele.jit(ops.exp)(np.array(["a"]))


@abele.jit
def accumulate(totals, x):
    totals["sum"] += ops.sum(x)
    totals["count"] += x.nelms


def test_state_is_updated_in_place_and_stays_on_the_device():
    start = np.zeros((), np.float32)
    totals = abele.state({"sum": start, "count": 0})
    accumulate(totals, np.ones(3))
    transfers = totals._home._session.stats()
    for _ in range(4):
        accumulate(totals, np.ones(3))
    assert totals._home._session.stats() == transfers
    assert totals.read() == {"sum": 15, "count": 15}
    assert start == 0


def test_states_move_between_programs_and_stay_apart():
    first, second = (abele.state({"sum": 0.0, "count": 0}) for _ in range(2))
    mean = abele.jit(lambda totals: totals["sum"] / ops.cast(totals["count"], abele.float32))
    for _ in range(2):
        accumulate(first, np.full(3, 1.0))
        accumulate(second, np.full(3, 7.0))
        accumulate(first, np.full(1, 5.0))
        assert (mean(first), mean(second)) == (2, 7)
    assert (first.read(), second.read()) == ({"sum": 16, "count": 8}, {"sum": 42, "count": 6})


def test_one_state_passed_twice_is_one_variable():
    @abele.jit
    def bump(a, b):
        a += 1
        return b

    one, other = abele.state(0), abele.state(0)
    assert (bump(one, one), bump(one, other), one.read()) == (1, 0, 2)


def test_a_failed_trace_keeps_the_state():
    counter = abele.state(0)
    abele.jit(lambda n: ops.add_(n, abele.constant(1)))(counter)
    with pytest.raises(ValueError, match="reshape"):
        abele.jit(lambda n: n.reshape((2,)))(counter)
    assert counter.read() == 1


@pytest.mark.cpu_only
def test_a_training_step_copies_no_weights(device):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8, 64)), rng.normal(size=(8, 256))
    w, b = np.zeros((64, 256)), np.zeros(256)
    params = abele.state({"w": w, "b": b})

    def train(params, x, y):
        loss, grads = abele.value_and_grad(lambda p: ops.sum((x @ p["w"] + p["b"] - y) ** 2))(
            params
        )
        for name in params:
            params[name] -= 0.002 * grads[name]
        return loss

    step = abele.jit(train, device)
    stats = []
    for _ in range(4):
        error = x @ w + b - y
        assert step(params, x, y) == pytest.approx(np.sum(error**2), rel=1e-5)
        w, b = w - 0.004 * x.T @ error, b - 0.004 * error.sum(0)
        stats.append(params._home._session.stats())
    assert stats[0] == stats[-1]
    assert stats[0]["downloads"] == 0
    if device == "cpu":
        # The arena has no room for a second copy, or for the gradient.
        assert stats[0]["arena_bytes"] < 2 * np.float32(w).nbytes
    np.testing.assert_allclose(params.read()["w"], w, atol=1e-6)


def test_a_jitted_function_can_be_traced():
    scaled = abele.jit(lambda x, factor: ops.sum(x * x * factor))
    slope = abele.jit(lambda x: abele.grad(scaled)(x, np.array([1.0, 10.0])))
    assert slope(np.array([3.0, 4.0])).tolist() == [6, 80]
    with pytest.raises(TypeError, match=r"jit: a state .*test_jit.py:\d+"):
        abele.jit(lambda x: scaled(x, abele.state(1.0)))(np.ones(2))


@pytest.mark.parametrize("receive", [abele.jit(lambda x: x + 1), abele.state])
@pytest.mark.parametrize("data", [np.int64([1, 2**31]), np.uint64(2**32), np.int64([[-(2**40)]])])
def test_an_integer_is_never_narrowed_to_another(receive, data):
    with pytest.raises(ValueError, match=f"{data.flat[-1]} does not fit"):
        receive(data)


def test_replacing_an_entry_of_a_state_is_refused():
    def step(parameters):
        parameters["w"] = parameters["w"] + 1

    def step_in_place(parameters):
        parameters["w"][...] = parameters["w"] + 1
        parameters["w"] += 1

    parameters = abele.state({"w": np.zeros(2)})
    with pytest.raises(TypeError, match="in place"):
        abele.jit(step)(parameters)
    abele.jit(step_in_place)(parameters)
    assert parameters.read()["w"].tolist() == [2, 2]


def test_a_tensor_cannot_leave_in_a_dataclass():
    with pytest.raises(TypeError, match="not a Result"):
        abele.jit(dataclasses.make_dataclass("Result", ["x"]))(np.zeros(2))


def test_options_go_to_the_session():
    assert abele.jit(lambda x: x + 1, threads=1, cache_dir="off")(np.float32(1)) == 2
    with pytest.raises(ValueError, match="threads"):
        abele.jit(lambda x: x + 1, threads=-1)(np.float32(1))
