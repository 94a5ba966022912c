"""`autodiff` of graphs that mutate, call, branch and loop."""

import numpy as np
import pytest

import abele
import popart
import popxl
from abele import TensorByRef, ops
from abele.transforms import ExpectedConnection, ExpectedConnectionType, GradGraphInfo, autodiff
from gradient_checks import assert_gradients, finite_differences, random_arrays
from streaming import evaluate, f32, load, store

HERE = r"\(.*test_autodiff.py:\d+\)"
VECTOR = abele.TensorSpec((3,), abele.float32)


def graph_of(fn, *args):
    return abele.gir().create_graph(fn, *args)


def backpropagate(info, *args):
    """Calls a graph and then its gradient graph, with ones for the gradients provided."""
    forward = ops.call_with_info(info.forward_graph, *args)
    seeds = [
        np.ones(connection.fwd_tensor.shape)
        for connection in info.expected_inputs
        if connection.connection_type is ExpectedConnectionType.FwdGrad
    ]
    return ops.call(info.graph, seeds, inputs_dict=info.inputs_dict(forward))


def gradients(fn, **options):
    return lambda *args: backpropagate(autodiff(graph_of(fn, *args), **options), *args)


def step(x, w):
    return ops.tanh(x * w) + x


def steps_in_numpy(x, w, count):
    for _ in range(count):
        x = np.tanh(x * w) + x
    return x


def rescale(x: TensorByRef, w):
    x *= ops.sin(x * w)


def test_writes_through_views(device):
    def fn(x, w):
        row = ops.slice_(x, 1, 2, axis=0)
        row *= w
        before = ops.exp(x)
        turned = x.T_
        turned *= before
        both = ops.concat_([x, w], axis=0)
        both *= both
        x[0] = x[1] * w[0]
        return x * w

    def reference(x, w):
        x[1:2] *= w
        x *= np.exp(x).T
        x, w = x * x, w * w
        x[0] = x[1] * w[0]
        return x * w

    assert_gradients(device, gradients(fn), reference, (2, 2), (1, 2))


def test_a_callee_writes_by_reference(device):
    def fn(x, w):
        graph = graph_of(rescale, VECTOR, w)
        ops.call(graph, ops.slice_(x, 1, 4, axis=0), w)
        ops.call(graph, ops.slice_(x, 0, 3, axis=0), w)
        return x * x

    def reference(x, w):
        x[1:4] *= np.sin(x[1:4] * w)
        x[0:3] *= np.sin(x[0:3] * w)
        return x * x

    assert_gradients(device, gradients(fn), reference, (5,), (3,))


def test_an_input_that_becomes_by_reference_after_the_call(device):
    def fn(x):
        call = ops.call_with_info(graph_of(lambda t: ops.exp_(t) * t, x), x)
        call.set_parent_input_modified(x)
        return call.outputs[0] + x

    assert_gradients(device, gradients(fn), lambda x: np.exp(2 * x) + np.exp(x), (3,))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_repeat(device, count):
    def fn(x, w):
        return ops.repeat(graph_of(step, x, w), count, x, w)

    assert_gradients(device, gradients(fn), lambda x, w: steps_in_numpy(x, w, count), (3,), (3,))


def test_a_gradient_moves_from_one_carried_value_to_another(device):
    def fn(x):
        n = abele.constant(0)
        rotate = graph_of(lambda a, b, c, n: (ops.sin(c), a * 2, b, n + 1), x, x, x, n)
        return ops.repeat(rotate, 7, x, [[1, 2, 3]] * 2, n)[1]

    def reference(x):
        a, b, c = x, np.arange(1, 4), np.arange(1, 4)
        for _ in range(7):
            a, b, c = np.sin(c), a * 2, b
        return b

    assert_gradients(device, gradients(fn), reference, (3,))


def test_a_loop_accumulates_writes_by_reference(device):
    def fn(x, w):
        ops.repeat(graph_of(rescale, x, w), 2, x, w)
        return x

    def reference(x, w):
        for _ in range(2):
            x *= np.sin(x * w)
        return x

    assert_gradients(device, gradients(fn), reference, (3,), (3,))


@pytest.mark.parametrize("flag", [True, False])
def test_conditional(device, flag):
    def fn(x, w):
        def otherwise(w: TensorByRef):
            w *= w
            return ops.cos(w)

        chosen = ops.sum(x * x) > (-1 if flag else 100)
        (y,) = ops.conditional(chosen, graph_of(step, x, w), graph_of(otherwise, w), [x, w], [w])
        return y * w

    def reference(x, w):
        return steps_in_numpy(x, w, 1) * w if flag else np.cos(w * w) * w * w

    assert_gradients(device, gradients(fn), reference, (3,), (3,))


def test_the_branch_not_taken_adds_no_nan(device):
    def fn(x):
        return ops.conditional(
            x > 0, graph_of(lambda t: 2 * ops.sqrt(t), x), graph_of(lambda t: -t, x), [x], [x]
        )

    assert evaluate(device, gradients(fn), np.float32(-4)) == -1


def test_loops_and_branches_nest(device):
    def inner(x, w):
        return ops.repeat(graph_of(step, x, w), 2, x, w)

    def trip(x, n, w):
        branches = graph_of(inner, x, w), graph_of(lambda x: ops.sin(2 * x), x)
        return *ops.conditional(n % 2 < 1, *branches, [x, w], [x]), n + 1

    def fn(x, w):
        n = abele.constant(0)
        return ops.repeat(graph_of(trip, x, n, w), 3, x, n, w)[0]

    def reference(x, w):
        return steps_in_numpy(np.sin(2 * steps_in_numpy(x, w, 2)), w, 2)

    assert_gradients(device, gradients(fn), reference, (3,), (3,))


def test_a_second_derivative_through_a_loop_a_branch_and_a_write(device):
    def fn(x, w):
        ops.call(graph_of(rescale, x, w), x, w)
        looped = graph_of(lambda x, w: ops.repeat(graph_of(step, x, w), 3, x, w), x, w)
        return ops.conditional(ops.sum(w) < 9, looped, graph_of(step, x, w), [x, w], [x, w])

    def slope(x, w):
        # Elements are independent, so a complex step gives the first derivative exactly.
        w = w + 1e-20j
        return steps_in_numpy(x * np.sin(x * w), w, 3).imag * 1e20

    assert_gradients(device, gradients(lambda x, w: gradients(fn)(x, w)[1]), slope, (3,), (3,))


def test_a_loop_sums_a_narrow_gradient_in_float32(device):
    def fn(x, w):
        return ops.repeat(graph_of(lambda x, w: x + w, x, w), 5000, x, w)

    assert evaluate(device, gradients(fn), np.float16(0), np.float16(0)) == [1, 5000]


def test_a_loop_stacks_only_the_carried_values_that_it_needs():
    def arena_bytes(count):
        def trip(x, total, w):
            return ops.tanh(x * ops.sum(w)), total + w

        ir = abele.Ir()
        with ir.main_graph:
            x, w = (load(array, {}) for array in random_arrays(16, 4096))
            loop = gradients(lambda x, w: ops.repeat(graph_of(trip, x, w, w), count, x, w, w))
            for gradient in loop(x, w):
                store(gradient)
        return abele.Session(ir).stats()["arena_bytes"]

    assert arena_bytes(200) - arena_bytes(100) < 2 * 100 * 16 * 4


def test_a_loop_that_reads_and_writes_rows_of_a_carried_table(device):
    def trip(table, i):
        table[i + 1] = ops.sin(table[i] * table[i + 1])
        return table, i + 1

    def fn(table):
        return ops.repeat(graph_of(trip, table, abele.constant(0)), 3, table, 0)[0]

    def reference(table):
        for i in range(3):
            table[i + 1] = np.sin(table[i] * table[i + 1])
        return table

    assert_gradients(device, gradients(fn), reference, (4, 2))


def test_recomputing_repeats_no_effect(device, capfd):
    ir = abele.Ir()
    ir.num_host_transfers = 3
    with ir.main_graph:
        seen = abele.d2h_stream((), abele.int32)
        trips = abele.variable(0)

        def trip(x, trips: TensorByRef):
            trips += 1
            ops.host_store(seen, trips)
            return ops.print_tensor(x * x, "y", print_gradient=True, float_format="none")

        def fn(x, trips: TensorByRef):
            return ops.repeat(graph_of(trip, x, trips), 3, x, trips)

        slope = store(gradients(fn)(abele.variable(2.0), trips)[0])
    session = abele.Session(ir, device)
    outputs = session.run()
    assert (outputs[seen].tolist(), outputs[slope][0]) == ([1, 2, 3], 8 * 2**7)
    assert session.get_tensor_data(trips) == 3
    printed = [line.split(": ")[1] for line in capfd.readouterr().err.splitlines()]
    assert printed == ["[4]", "[16]", "[256]", "[1]", "[32]", "[256]"]


def test_a_loaded_value_is_saved_and_not_loaded_again(device):
    ir = abele.Ir()
    with ir.main_graph:
        stream = abele.h2d_stream((), abele.float32)
        slope = store(*gradients(lambda w: w * ops.host_load(stream))(abele.constant(1.0)))
    assert abele.Session(ir, device).run({stream: 7.0})[slope] == 7


@pytest.mark.parametrize("user", ["repeat", "conditional"])
def test_a_graph_that_control_flow_runs_is_recomputed(device, user):
    def gradients_of(x, w):
        graph = graph_of(step, x, w)
        if user == "repeat":
            ops.repeat(graph, 2, x, w)
        else:
            ops.conditional(x[0] > 0, graph, graph, [x, w], [w, x])
        info = autodiff(graph)
        assert len(graph.outputs) == 1
        assert info.inputs == (*graph.outputs, *graph.inputs)
        return backpropagate(info, x, w)

    assert_gradients(device, gradients_of, lambda x, w: steps_in_numpy(x, w, 1), (3,), (3,))


def test_later_control_flow_ignores_the_saved_outputs(device):
    def fn(x, w):
        graph = graph_of(step, x, w)
        autodiff(graph)
        assert len(graph.outputs) > 1
        (y,) = ops.repeat(graph, 2, x, w)
        return ops.conditional(x[0] < 9, graph, graph_of(lambda t: t, y), [y, w], [y])

    assert_gradients(device, gradients(fn), lambda x, w: steps_in_numpy(x, w, 3), (3,), (3,))


def straight_through(forward):
    """A gradient built by hand: it passes on, times the output."""
    (x,), (y,) = forward.inputs, forward.outputs
    kinds = ExpectedConnectionType
    return GradGraphInfo(
        graph_of(lambda g, y: g * y, y, y),
        forward,
        [ExpectedConnection(kinds.FwdGrad, y), ExpectedConnection(kinds.Fwd, y)],
        [ExpectedConnection(kinds.FwdGrad, x)],
    )


def test_a_given_gradient_serves_calls_and_loops(device):
    def gradients_of(x):
        floor = graph_of(lambda t: ops.floor(t * 2), x)
        given = {floor: straight_through(floor)}
        called = gradients(lambda t: ops.call(floor, t), called_graphs_grad_info=given)
        looped = gradients(lambda t: ops.repeat(floor, 2, t), called_graphs_grad_info=given)
        return *called(x), *looped(x)

    assert evaluate(device, gradients_of, np.float32(1.7)) == [3, 3 * 6]


def test_all_gradient_graphs_can_be_given_for_another_caller(device):
    def gradients_of(x, w):
        called, looped, unused = (graph_of(step, x, w) for _ in range(3))

        def first(x, w):
            ops.call(unused, x, w)
            return ops.repeat(looped, 2, ops.call(called, x, w), w)

        def second(x, w):
            for graph in called, looped, unused:
                x = ops.call(graph, x, w)[0]
            return x

        outer = graph_of(first, x, w)
        infos = autodiff(outer, grads_required=outer.inputs[:1], return_all_grad_graphs=True)
        assert set(infos) == {outer, called, looped, unused}
        assert infos[outer].outputs == outer.inputs[:1]
        info = autodiff(graph_of(second, x, w), called_graphs_grad_info=infos)
        assert set(info.graph.called_graphs) == {infos[g].graph for g in (called, looped, unused)}
        return backpropagate(info, x, w)

    assert_gradients(device, gradients_of, lambda x, w: steps_in_numpy(x, w, 3), (3,), (3,))


def test_a_gradient_graph_can_be_edited(device):
    def accumulated(x, w, sums):
        info = autodiff(graph_of(lambda x, w: x * w, x, w))
        with info.graph:
            total = abele.graph_input(w.shape, w.dtype, by_ref=True)
            total += info.graph.outputs[1]
        bound = info.inputs_dict(ops.call_with_info(info.forward_graph, x, w))
        for _ in range(2):
            ops.call(info.graph, f32(1, 10), inputs_dict=bound | {total: sums})
        return sums

    assert evaluate(device, accumulated, f32(1, 2), f32(3, 4), f32(0, 0)).tolist() == [2, 40]


def test_a_chain_of_ten_thousand_ops(device):
    def chain(x, sin=ops.sin):
        for _ in range(5000):
            x = sin(x) * 1.0001
        return x

    x = np.float64([0.01, -0.02])
    (expected,) = finite_differences(lambda x: chain(x, np.sin), x, step=1e-7)
    actual = evaluate(device, gradients(chain), np.float32(x))
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def run_time_repeat(x):
    return ops.repeat(graph_of(lambda t: t * t, x), ops.cast(x[0], abele.int32), x)


def while_loop(x):
    return ops.while_loop(graph_of(lambda t: t[0] < 9, x), graph_of(lambda t: t * t, x), x)


def loading_loop(x):
    stream = abele.h2d_stream(x.shape, x.dtype)
    return ops.repeat(graph_of(lambda t: t * ops.host_load(stream), x), 2, x)


def endless_loop(x):
    return ops.repeat(graph_of(lambda t: t * t, x), 2**62, x)


@pytest.mark.parametrize(
    ("fn", "reason"),
    [
        (run_time_repeat, "run-time count"),
        (while_loop, "run-time count"),
        (loading_loop, "loaded from a stream"),
        (endless_loop, "too large to stack"),
    ],
)
def test_a_refusal_names_the_line_and_edits_nothing(ir, fn, reason):
    inner = graph_of(step, VECTOR, VECTOR)
    graph = graph_of(lambda x: ops.call(inner, ops.call(graph_of(fn, x), x), x), VECTOR)
    before = str(ir)
    with pytest.raises(ValueError, match=f"autodiff: .*{reason}.*{HERE}"):
        autodiff(graph)
    assert str(ir) == before


def test_a_while_loop_may_lie_off_the_path_even_in_a_loop(device):
    def trip(x, c):
        return x * while_loop(c)[0]

    def fn(x):
        return ops.repeat(graph_of(trip, x, x), 2, x, x.detach())

    assert evaluate(device, gradients(fn), f32(2, 1)).tolist() == [16**2, 1]


def test_a_discarded_graph_is_refused(ir):
    leaked = []
    with pytest.raises(ZeroDivisionError):
        ir.create_graph(lambda _: leaked.append(abele.gcg()) or 1 / 0, VECTOR)
    with pytest.raises(ValueError, match=f"autodiff: .*discarded.*{HERE}"):
        autodiff(*leaked)


def test_popxl_refuses_mutation_but_not_views():
    ir = popxl.Ir()
    with ir.main_graph:
        mutating = graph_of(lambda x: popxl.ops.relu_(x * x), VECTOR)
        caller = graph_of(lambda x: ops.call(mutating, x), VECTOR)
        for graph in mutating, caller:
            with pytest.raises(popart.popart_exception, match=f"in-place op relu_ .*{HERE}"):
                autodiff(graph)
        given = autodiff(caller, called_graphs_grad_info={mutating: straight_through(mutating)})
        viewing = autodiff(graph_of(lambda x: ops.exp(x.reshape_((3, 1)).T_), VECTOR))
    assert [info.graph.outputs[0].shape for info in (given, viewing)] == [(3,), (3,)]


def test_each_gradient_can_be_edited_in_place(device):
    def gradients(seed):
        graph = abele.gir().create_graph(lambda a, b: a + b, seed, seed)
        backward = abele.transforms.autodiff(graph).graph
        with backward:
            ops.var_updates.accumulator_scale_(backward.outputs[0], 10)
        return ops.call(backward, seed)

    assert [each.tolist() for each in evaluate(device, gradients, f32(1, 2))] == [[10, 20], [1, 2]]
