"""Conditionals, loops whose length is known only in a run, and scans."""

import numpy as np
import pytest

import abele
from abele import ops
from streaming import assert_same, evaluate, f32, load, store


def graph_of(fn, *args):
    return abele.get_ir().create_graph(fn, *args)


def bump(x: abele.TensorByRef):
    x += 1


@pytest.mark.parametrize("shape", [(), (1, 1)])
@pytest.mark.parametrize("taken", [True, False])
def test_each_branch_has_its_own_inputs(device, taken, shape):
    def build(cond, x, y):
        then_branch = graph_of(lambda a: (2 * a, a), x)
        else_branch = graph_of(lambda a, b, c: (a - b, c), x, y, y)
        by_name = {else_branch.inputs[2]: [7, 8]}
        return ops.conditional(cond, then_branch, else_branch, [x], [x, y], None, by_name)

    results = evaluate(device, build, np.full(shape, taken), f32(1, 2), f32(10, 30))
    expected = [[2, 4], [1, 2]] if taken else [[-9, -28], [7, 8]]
    assert_same(np.stack(results), np.array(expected, np.float32))


def test_only_the_chosen_branch_writes_and_transfers(device):
    ir = abele.Ir()
    with ir.main_graph:
        flag, step = abele.h2d_stream((), abele.bool), abele.h2d_stream((), abele.float32)
        ones, steps = abele.variable(0.0), abele.variable(0.0)

        def advance(total: abele.TensorByRef, scratch):
            total += ops.host_load(step)
            scratch += 100

        branches = graph_of(bump, ones), graph_of(advance, steps, ones)
        ops.conditional(ops.host_load(flag), *branches, [ones], [steps, ones])
    with abele.Session(ir, device) as session:
        for taken in (True, False, True, False, False):
            session.run({flag: taken, step: 10.0})
        assert [session.get_tensor_data(v) for v in (ones, steps)] == [2, 30]


def test_a_conditional_ignores_what_autodiff_appended(device):
    def build(cond, x):
        then_branch = graph_of(lambda a: ops.exp(a) * a, x)
        abele.transforms.autodiff(then_branch)
        assert len(then_branch.outputs) > 1
        info = ops.conditional_with_info(cond, then_branch, graph_of(lambda a: -a, x), [x], [x])
        with pytest.raises(IndexError, match="ignores output 1"):
            info.graph_to_parent_output_index(1)
        return info.outputs

    assert_same(evaluate(device, build, True, f32(0)), f32(0))


def test_conditional_site_info(ir):
    cond, x, y, z = abele.constant(True), *(abele.variable(float(i)) for i in range(3))
    then_branch = ir.create_graph(lambda a: a + 1, x)
    else_branch = ir.create_graph(lambda a, b: a * b, y, z)
    info = ops.conditional_with_info(cond, then_branch, else_branch, [x], [y, z])
    assert info.called_graph == (then_branch, else_branch) == ir.main_graph.called_graphs
    assert info.inputs == (cond, x, y, z)
    assert info.parent_input(2) is y
    assert info.graph_to_parent_input_index(0) == 1
    assert info.graph_to_parent_input_index(1, then_branch=False) == 3
    assert [info.parent_to_graph_input_index(i) for i in (1, 2, 3)] == [0, 0, 1]
    assert [info.is_parent_index_in_then_branch(i) for i in (1, 2, 3)] == [True, False, False]
    assert info.graph_to_parent_output_index(0, False) == info.parent_to_graph_output_index(0) == 0
    assert info.graph_to_parent(else_branch.inputs[1]) is z
    assert info.graph_to_parent(else_branch.outputs[0]) is info.parent_output(0)
    assert info.parent_to_graph(y) is else_branch.inputs[0]
    for method, position in [
        (info.graph_to_parent_input_index, 1),
        (info.parent_to_graph_input_index, 0),
        (info.is_parent_index_in_then_branch, 4),
        (info.parent_to_graph_output_index, -1),
    ]:
        with pytest.raises(IndexError):
            method(position)
    for method in (info.graph_to_parent, info.parent_to_graph):
        with pytest.raises(ValueError, match="branches"):
            method(cond)


@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
def test_a_count_that_is_known_only_in_a_run(device, dtype):
    def body(x, factor, trips: abele.TensorByRef):
        factor += 1
        trips += 1
        return x * factor

    ir, feeds = abele.Ir(), {}
    with ir.main_graph:
        x, trips = abele.constant(f32(1, 3)), abele.variable(0)
        count = load(np.zeros(1, dtype), feeds)
        (y,) = ops.repeat(graph_of(body, x, x, trips), count, x, f32(1, 2), trips)
        result = store(y)
    (stream,) = feeds
    with abele.Session(ir, device) as session:
        for n in (0, 1, 5, -2 if dtype == np.int32 else 0):
            y = session.run({stream: np.array([n], dtype)})[result]
            assert_same(y, f32(2 ** max(n, 0), 3 * 3 ** max(n, 0)))
        assert session.get_tensor_data(trips) == 6


def test_the_count_is_read_once(device):
    def build(count):
        ops.repeat(graph_of(bump, count), count, count)
        return count

    assert evaluate(device, build, np.int32(3)) == 6


@pytest.mark.parametrize(("start", "steps"), [(1, 0), (6, 8), (27, 111)])
def test_while_loop_counts_collatz_steps(device, start, steps):
    def step(n, count):
        half = n / 2
        odd = ops.greater(n, 2 * half)
        branches = graph_of(lambda n: 3 * n + 1, n), graph_of(lambda h: h, half)
        return *ops.conditional(odd, *branches, [n], [half]), count + 1

    def build(n):
        return ops.while_loop(graph_of(lambda n: n > 1, n), graph_of(step, n, n), n, 0)

    assert evaluate(device, build, np.int32(start)) == [1, steps]


def test_a_while_loop_tests_what_its_body_wrote(device):
    ir = abele.Ir()
    with ir.main_graph:
        total, step = abele.variable(f32(0)), abele.h2d_stream((1,), abele.float32)

        def body(total: abele.TensorByRef):
            total += ops.host_load(step)

        assert ops.while_loop(graph_of(lambda t: t < 5, total), graph_of(body, total), total) == ()
    ir.num_host_transfers = 4
    with abele.Session(ir, device) as session:
        assert session.expected_inputs() == {step}
        session.run({step: f32(1, 3, 2, 100).reshape(4, 1)})
        assert_same(session.get_tensor_data(total), f32(6))


@pytest.mark.parametrize("length", [0, 1, 9])
def test_scan_carries_captures_and_stacks(device, length):
    rng = np.random.default_rng(length)
    h, w = (rng.integers(-1, 2, shape).astype(np.float32) for shape in [(3,), (3, 3)])
    a, b = rng.integers(-3, 4, (2, length, 3)).astype(np.float32)

    def step(w, carry, x):
        h = carry["h"] @ w + x[0]
        return {"h": h}, (h * x[1], None, carry["h"])

    def build(h, w, a, b):
        carry, (ys, nothing, befores) = ops.scan(lambda c, x: step(w, c, x), {"h": h}, (a, b))
        assert nothing is None
        return carry["h"], ys, befores

    last, ys, befores = evaluate(device, build, h, w, a, b)
    assert ys.shape == befores.shape == (length, 3)
    carry = {"h": h}
    for i in range(length):
        carry, (y, _, before) = step(w, carry, (a[i], b[i]))
        assert_same(ys[i], y)
        assert_same(befores[i], before)
    assert_same(last, carry["h"])


def test_nested_scans_write_a_captured_variable(device):
    def build(table):
        count = abele.variable(0)

        def cell(total, x):
            bump(count)
            return total + x, total + x

        total, sums = ops.scan(lambda c, row: ops.scan(cell, c, row), abele.constant(0.0), table)
        return total, sums, count

    table = np.arange(6, dtype=np.float32).reshape(2, 3)
    total, sums, count = evaluate(device, build, table)
    assert (total, count) == (15, 6)
    assert_same(sums, table.cumsum().reshape(2, 3))


def recurrence_and_gradients(h, w, xs):
    """The states of a small recurrent net, and the gradients of their sum."""

    def states(h, w, xs):
        return ops.scan(lambda h, x: (ops.tanh(h @ w + x),) * 2, h, xs)[1]

    graph = graph_of(states, h, w, xs)
    backward = abele.transforms.autodiff(graph)
    forward = ops.call_with_info(graph, h, w, xs)
    seed = np.ones(xs.shape, np.float32)
    gradients = ops.call(backward.graph, seed, inputs_dict=backward.inputs_dict(forward))
    return forward.outputs[0], *gradients


def test_the_gradient_of_a_scan(device):
    rng = np.random.default_rng(0)
    h, w, xs = (rng.uniform(-1, 1, s).astype(np.float32) for s in [(4,), (4, 4), (6, 4)])
    states = [h.astype(np.float64)]
    for x in xs:
        states.append(np.tanh(states[-1] @ w + x))
    dh, dw, dxs = np.zeros(4), np.zeros((4, 4)), np.zeros((6, 4))
    for i in reversed(range(6)):
        dxs[i] = (dh + 1) * (1 - states[i + 1] ** 2)
        dw += np.outer(states[i], dxs[i])
        dh = w @ dxs[i]
    results = evaluate(device, recurrence_and_gradients, h, w, xs)
    for actual, expected in zip(results, [states[1:], dh, dw, dxs], strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_a_longer_scan_has_the_same_kernels_and_linear_memory():
    def stats(length):
        ir = abele.Ir()
        with ir.main_graph:
            arrays = (np.zeros(s, np.float32) for s in [(16,), (16, 16), (length, 16)])
            for result in recurrence_and_gradients(*(load(array, {}) for array in arrays)):
                store(result)
        return abele.Session(ir).stats()

    short, long = stats(64), stats(640)
    assert short["kernels"] == long["kernels"]
    assert long["arena_bytes"] <= 10 * short["arena_bytes"]


def zeros(*shape, dtype=abele.float32):
    return ops.init(shape, dtype)


def giving(*shapes, dtype=abele.float32):
    return graph_of(lambda: [zeros(*shape, dtype=dtype) for shape in shapes])


def yes():
    return abele.constant(True)


def of_another_graph():
    return giving(()).outputs[0]


# Each function sits on the line that its message must name.
MISTAKES = [
    (TypeError, "must be a bool", lambda: ops.conditional(zeros(), giving(), giving())),
    (ValueError, "one element", lambda: ops.conditional(zeros(2) < 1, giving(), giving())),
    (ValueError, "has 1 outputs", lambda: ops.conditional(yes(), giving(()), giving())),
    (ValueError, r"output 0 is.*\[2\]", lambda: ops.conditional(yes(), giving(()), giving((2,)))),
    (ValueError, "too many", lambda: ops.conditional(yes(), giving(), giving(), None, [1.0])),
    (ValueError, "is a program", lambda: ops.conditional(yes(), giving(), abele.gmg())),
    (ValueError, "another Ir", lambda: ops.conditional(yes(), abele.Ir().main_graph, giving())),
    (ValueError, "belongs to", lambda: ops.conditional(of_another_graph(), giving(), giving())),
    (TypeError, "conditional: expected.*got .bool", lambda: ops.conditional(True, yes(), 0)),
    (TypeError, "integer tensor", lambda: ops.repeat(giving(), zeros())),
    (ValueError, "count must have one", lambda: ops.repeat(giving(), zeros(2, dtype=abele.int8))),
    (TypeError, "count, not float", lambda: ops.repeat(giving(), 1.5)),
    (ValueError, "must have one output", lambda: ops.while_loop(giving(), giving())),
    (TypeError, "output of.*must be a bool", lambda: ops.while_loop(giving(()), giving())),
    (ValueError, "each output feeds", lambda: ops.while_loop(giving(), giving(()))),
    (ValueError, "number of steps", lambda: ops.scan(lambda c, x: (c, x), zeros(), None)),
    (ValueError, "needs a first axis", lambda: ops.scan(lambda c, x: (c, x), None, zeros())),
    (ValueError, "axes of xs differ", lambda: ops.scan(lambda *a: a, (), [zeros(2), zeros(3)])),
    (ValueError, "a pair", lambda: ops.scan(lambda c, _: c, zeros(), zeros(2))),
    (ValueError, "another form", lambda: ops.scan(lambda c, x: ([c], x), zeros(), zeros(2))),
    (ValueError, "of the carry is", lambda: ops.scan(lambda c, x: (x, c), zeros(), zeros(2, 3))),
    (TypeError, "scan.*not float", lambda: ops.scan(lambda c, x: (c, x), 0.0, zeros(2))),
    (ValueError, "belongs to graph", lambda: ops.scan(lambda *a: a, of_another_graph(), zeros(2))),
]


@pytest.mark.parametrize(("error", "text", "mistake"), MISTAKES, ids=[row[1] for row in MISTAKES])
def test_a_mistake_names_its_line_and_leaves_a_valid_program(ir, error, text, mistake):
    with pytest.raises(error, match=text) as raised:
        mistake()
    assert str(raised.value).endswith(f"({__file__}:{mistake.__code__.co_firstlineno})")
    assert not ir.main_graph.called_graphs
    abele.Session(ir, "reference").run()


def test_recursion_through_either_branch_is_refused(ir):
    inner, outer, other = (ir.create_empty_graph() for _ in range(3))
    with outer:
        ops.conditional(yes(), other, inner)
    with inner:
        with pytest.raises(ValueError, match="recursive"):
            ops.call(outer)
        with pytest.raises(ValueError, match="recursive"):
            ops.conditional(yes(), other, inner)
        with pytest.raises(ValueError, match="recursive"):
            ops.while_loop(graph_of(yes), outer)


def test_nesting_has_a_limit(ir):
    def around(inner):
        return graph_of(lambda: ops.conditional(yes(), giving(), inner))

    graph = giving()
    for _ in range(64):
        graph = around(graph)
    with pytest.raises(ValueError, match="more than 64 deep"):
        around(graph)
    assert not ir.main_graph.called_graphs


@pytest.mark.usefixtures("ir")
def test_a_scan_may_not_write_what_it_captures_twice():
    total = abele.variable([0.0, 0.0])
    alias = total.flatten_()
    with pytest.raises(ValueError, match="also reaches"):
        ops.scan(lambda carry, x: (carry, ops.add_(total, x) + alias), None, zeros(3))
