"""`remote_code_load` changes what is in memory, and never a result."""

from pathlib import Path

import numpy as np
import pytest

import abele
from abele import ops
from streaming import store

X = np.linspace(-1, 1, 48, dtype=np.float32).reshape(6, 8)


def stage(x, number):
    """Each number gives other kernels."""
    for axis in (0, 1, 0):
        x = ops.softmax(ops.sin(x * (number + 2.0)) + ops.erf(x), axis)
    return x


def run(program, loading=True, device="cpu", replicas=1, runs=1):
    """`program` takes four graphs, a function that loads one, and a tensor."""
    ir = abele.Ir(replication=replicas)
    with ir.main_graph:
        x = abele.variable(X)
        graphs = [ir.create_graph(stage, x, number) for number in range(4)]

        def load(graph):
            if loading:
                ops.remote_code_load(graph, "executable")

        result = store(program(graphs, load, x))
    session = abele.Session(ir, device)
    for _ in range(runs):
        value = session.run()[result]
    return value, session.stats()


def in_turn(graphs, load, x):
    for graph in graphs:
        load(graph)
        (x,) = ops.call(graph, *ops.call(graph, x))
    return x


def all_at_first(graphs, load, x):
    for graph in graphs:
        load(graph)
    return in_turn(graphs, lambda _: None, x)


def called_before_any_load(graphs, load, x):
    (x,) = ops.call(graphs[0], x)
    (x,) = ops.call(graphs[0], in_turn(graphs[::-1], load, x))
    return in_turn(graphs[2:3], lambda _: None, x)


def in_a_loop(graphs, load, x):
    return ops.repeat(x.ir.create_graph(lambda y: in_turn(graphs, load, y), x), 3, x)[0]


def loaded_before_a_loop(graphs, load, x):
    for graph in graphs:
        load(graph)
        (x,) = ops.repeat(graph, 5, x)
    return x


def loaded_by_another_graph(graphs, load, x):
    for graph in graphs:
        ops.call(x.ir.create_graph(lambda graph=graph: load(graph)))
        (x,) = ops.call(graph, x)
    return x


def in_branches(graphs, load, x):
    halves = [x.ir.create_graph(lambda y, g=graphs[i::2]: in_turn(g, load, y), x) for i in (0, 1)]
    return ops.conditional(ops.sum(x * x) > 0.0, *halves, [x], [x])[0]


def through_a_loaded_caller(graphs, load, x):
    for graph in graphs:
        caller = x.ir.create_graph(lambda y, graph=graph: ops.call(graph, y)[0] * 2.0, x)
        load(caller)
        (x,) = ops.call(caller, x)
    return x


def loaded_in_vain(graphs, load, x):
    x = in_turn(graphs[:1], load, x)
    load(graphs[0])
    return in_turn(graphs[1:2], load, x)


def never_called(graphs, load, x):
    load(graphs[0])
    return x + 1.0


@pytest.fixture(scope="module")
def one_unit():
    return run(lambda graphs, load, x: in_turn(graphs[:1], load, x))[1]["peak_code_bytes"]


@pytest.mark.parametrize(
    ("program", "loads", "units_at_once"),
    [
        (in_turn, 4, 1),
        (all_at_first, 4, 4),
        (called_before_any_load, 5, 2),
        (in_a_loop, 12, 1),
        (loaded_before_a_loop, 4, 1),
        (loaded_by_another_graph, 4, 1),
        (in_branches, 3, 1),
        (through_a_loaded_caller, 4, 1),
        (loaded_in_vain, 2, 1),
        (never_called, 1, 0),
    ],
)
def test_units_come_and_go_and_results_stay(one_unit, program, loads, units_at_once):
    value, stats = run(program)
    np.testing.assert_array_equal(value, run(program, loading=False)[0])
    np.testing.assert_allclose(value, run(program, device="reference")[0], rtol=1e-5)
    assert stats["code_loads"] == loads
    assert stats["peak_code_bytes"] / one_unit == pytest.approx(units_at_once, abs=0.4)


def test_loading_lowers_the_peak():
    resident = run(in_turn, loading=False)[1]["peak_code_bytes"]
    assert run(in_turn)[1]["peak_code_bytes"] < 0.5 * resident


def test_every_run_loads_again_and_replicas_may_share():
    expected, _ = run(in_turn)
    assert run(in_turn, runs=3)[1]["code_loads"] == 12
    value, stats = run(in_turn, replicas=4, runs=3)
    np.testing.assert_array_equal(value, [expected] * 4)
    assert 12 <= stats["code_loads"] <= 48


def test_released_code_leaves_the_address_space(ir):
    def mappings():
        return Path("/proc/self/maps").read_text().count("abele-kernels")

    x = abele.variable(X)
    store(
        in_turn([ir.create_graph(stage, x, 0)], lambda g: ops.remote_code_load(g, "executable"), x)
    )
    before = mappings()
    session = abele.Session(ir)
    session.run()
    assert session.stats()["code_loads"] == 1
    assert mappings() <= before


def test_gradients_pass_through_loaded_graphs():
    def gradient(graphs, load, x):
        return abele.grad(lambda y: ops.sum(in_a_loop(graphs[:1], load, y) * x))(x)

    np.testing.assert_allclose(run(gradient)[0], run(gradient, loading=False)[0], rtol=1e-5)
