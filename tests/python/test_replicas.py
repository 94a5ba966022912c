"""Running several replicas in one process: their streams, their freedom, and their failures."""

import os
import signal
import threading

import numpy as np
import pytest

import abele
from abele import ops
from abele.ops import collectives
from streaming import assert_same, store


def own_group(ir):
    return ir.replica_grouping(group_size=1)


def own_number(ir):
    """Each replica's index."""
    return abele.variable(np.arange(ir.replication_factor), replica_grouping=own_group(ir))


def on_replica(ir, replica, odd, usual, *inputs):
    graphs = [ir.create_graph(function, *inputs) for function in (odd, usual)]
    return ops.conditional(
        ops.equal(own_number(ir), abele.constant(replica)), *graphs, inputs, inputs
    )


def spin(x):
    ir = x.ir
    always = ir.create_graph(lambda y: ops.equal(y, y), x)
    return ops.while_loop(always, ir.create_graph(lambda y: y + 1, x), x)[0]


def total(x):
    return collectives.replicated_all_reduce(x)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.int64])
def test_host_arrays_have_an_axis_of_transfers_and_then_one_of_replicas(device, layout):
    ir = abele.Ir(replication=3)
    ir.num_host_transfers = 2
    with ir.main_graph:
        inputs, outputs = abele.h2d_stream((4,), abele.int32), abele.d2h_stream((4,), abele.int32)
        number = own_number(ir)
        for scale in (10, 100):
            ops.host_store(outputs, ops.host_load(inputs) + number * scale)
    session = abele.Session(ir, device)
    data = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    expected = data + np.int32([[0, 10, 20], [0, 100, 200]])[:, :, None]
    assert session.host_shape(inputs) == (2, 3, 4)
    assert_same(session.run({inputs: layout(data)})[outputs], expected)

    strided = np.zeros((4, 3, 2), np.int32).T
    session.run_with_outputs({inputs: layout(data)}, {outputs: strided})
    assert_same(strided, expected)
    with pytest.raises(ValueError, match=r"needs an array of shape .2,3,4."):
        session.run({inputs: data[:, :2]})


def test_each_replica_has_its_own_cursor(device):
    ir = abele.Ir(replication=3)
    ir.num_host_transfers = 2
    with ir.main_graph:
        scalars, outputs = abele.h2d_stream((), abele.int32), abele.d2h_stream((), abele.int32)
        send = ir.create_graph(lambda: ops.host_store(outputs, ops.host_load(scalars)))
        ops.repeat(send, own_number(ir))
    strided = np.full((3, 2), -1, np.int32).T
    abele.Session(ir, device).run_with_outputs({scalars: 7}, {outputs: strided})
    assert_same(strided, np.int32([[-1, 7, 7], [-1, -1, 7]]))


def test_collectives_on_different_paths_meet(device):
    def chained(x):
        first = total(x)
        return first, total(x + first)

    ir = abele.Ir(replication=3)
    with ir.main_graph:
        x = own_number(ir) + 1
        results = on_replica(ir, 1, chained, lambda y: (total(y), total(10 * y)), x)
        streams = [store(result) for result in results]
    outputs = abele.Session(ir, device).run()
    assert [outputs[stream].tolist() for stream in streams] == [[6] * 3, [10 + 8 + 30] * 3]


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (lambda x: x, r"replica 2 has finished the run, but replica \d waits for it at all_reduce"),
        (
            lambda x: collectives.replicated_all_reduce(x, "max"),
            r"(?=.*replica 2 is at all_reduce \(max\))(?=.*replica [01] is at all_reduce \(sum\))",
        ),
        (lambda x: total(spin(x)), r"waiting 0.3 s for replica 2 to join all_reduce"),
    ],
)
def test_a_replica_that_does_not_come_is_named(device, odd, message):
    ir = abele.Ir(replication=3)
    with ir.main_graph:
        store(*on_replica(ir, 2, odd, total, abele.constant(1)))
    with ir.add_program("sound"):
        count = store(total(abele.constant(1)))
    session = abele.Session(ir, device, collective_timeout=0.3)
    with pytest.raises(RuntimeError, match=rf"{message}.*test_replicas.py:\d+\)$"):
        session.run()
    assert session.run(program="sound")[count].tolist() == [3, 3, 3]


def test_a_replica_that_fails_ends_the_run_at_once(device):
    def overdraw(x):
        return x + ops.host_load(stream) + ops.host_load(stream)

    ir = abele.Ir(replication=4)
    with ir.main_graph:
        stream = abele.h2d_stream((), abele.int32)
        store(total(*on_replica(ir, 3, overdraw, lambda x: x, abele.constant(1))))
    with pytest.raises(RuntimeError, match=r"^replica 3: host_load: .* transferred more often"):
        abele.Session(ir, device).run({stream: 0})


@pytest.mark.parametrize("then", [total, ops.identity])
def test_ctrl_c_stops_every_replica(then):
    ir = abele.Ir(replication=3)
    with ir.main_graph:
        store(then(*on_replica(ir, 2, spin, lambda x: x, abele.constant(1))))
    session = abele.Session(ir)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        session.run()


def test_contexts_have_replicas_of_their_own():
    ir = abele.Ir(replication=3)
    with ir.main_graph:
        inputs = abele.h2d_stream((), abele.int32)
        sums = store(total(ops.host_load(inputs)))
    session, results = abele.Session(ir), {}

    def serve(context, number):
        results[number] = {int(context.run({inputs: number})[sums][2]) for _ in range(200)}

    threads = [threading.Thread(target=serve, args=(session.new_context(), n)) for n in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {0: {0}, 1: {3}, 2: {6}}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_that_the_replicas_are_gone():
    ir = abele.Ir(replication=2)
    with ir.main_graph:
        store(total(abele.constant(1)))
    session = abele.Session(ir)
    child = os.fork()
    if child == 0:
        try:
            session.run()
        except RuntimeError as error:
            del session
            os._exit(0 if "forked" in str(error) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_the_timeout_is_positive(seconds, monkeypatch):
    with pytest.raises(ValueError, match="collective_timeout must be a positive number"):
        abele.Session(abele.Ir(), collective_timeout=seconds)
    monkeypatch.setenv("ABELE_COLLECTIVE_TIMEOUT", f"{seconds}")
    with pytest.raises(ValueError, match="ABELE_COLLECTIVE_TIMEOUT must be a positive number"):
        abele.Session(abele.Ir())


def test_a_variable_read_from_all_replicas_is_written_only_in_groups_of_one():
    ir = abele.Ir(replication=2)
    with ir.main_graph:
        variable = abele.variable(1, retrieval_mode="all_replicas")
    session = abele.Session(ir)
    with pytest.raises(NotImplementedError, match="read from all replicas"):
        session.write_variable_data(variable, 2)
    assert_same(session.get_tensor_data(variable), np.int32([1, 1]))


def gradients_through_branches(device, odd_replicas, group_size):
    """Both branches reduce x and then w, but the gradient of each needs only one of them again."""
    ir = abele.Ir(replication=4)
    with ir.main_graph:
        group = ir.replica_grouping(group_size=group_size)
        is_odd = abele.variable(np.isin(range(4), odd_replicas), replica_grouping=own_group(ir))

        def branch(x, w, first, second):
            x, w = (collectives.replicated_all_reduce(t, group=group) for t in (x, w))
            return first(x) + second(w)

        def loss(x, w):
            orders = [(ops.sin, ops.identity), (ops.identity, ops.sin)]
            graphs = [ir.create_graph(branch, x, w, *order) for order in orders]
            return ops.conditional(is_odd, *graphs, [x, w], [x, w])[0]

        grads = abele.grad(loss, (0, 1))(abele.constant(0.25), abele.constant(0.5))
        streams = [store(grad) for grad in grads]
    outputs = abele.Session(ir, device).run()
    return [outputs[stream] for stream in streams]


def test_groups_may_differ_in_the_branch_that_they_differentiate(device):
    dx, dw = gradients_through_branches(device, [0, 1], group_size=2)
    np.testing.assert_allclose(dx, [2 * np.cos(0.5)] * 2 + [2, 2], rtol=1e-6)
    np.testing.assert_allclose(dw, [2, 2] + [2 * np.cos(1.0)] * 2, rtol=1e-6)


def test_members_may_not(device):
    with pytest.raises(
        RuntimeError, match=r"(?=.*gradient of the 'then')(?=.*of the 'else' branch)"
    ):
        gradients_through_branches(device, [0], group_size=2)


def test_a_collective_under_a_branch_may_meet_one_outside(device):
    ir = abele.Ir(replication=2)
    with ir.main_graph:
        x = own_number(ir) + 1
        (early,) = on_replica(ir, 0, total, lambda y: y, x)
        middle = [total(10 * x), total(100 * x)]
        (late,) = on_replica(ir, 1, total, lambda y: y, x)
        stream = store(ops.stack([early, *middle, late]))
    assert abele.Session(ir, device).run()[stream].tolist() == [
        [21, 210, 102, 1],
        [2, 21, 210, 102],
    ]


@pytest.mark.parametrize(
    ("factors", "order", "expected"),
    [([0, 2, 3], 2, [15, 9, 6]), ([np.inf, 2, 3], 1, [18, np.inf, np.inf])],
)
def test_the_gradient_of_a_product_does_not_divide(device, factors, order, expected):
    def function(t):
        return collectives.replicated_all_reduce(t, "mul")

    ir = abele.Ir(replication=3)
    with ir.main_graph:
        for _ in range(order):
            function = abele.grad(function)
        stream = store(
            function(abele.variable(np.float32(factors), replica_grouping=own_group(ir)))
        )
    assert abele.Session(ir, device).run()[stream].tolist() == expected
