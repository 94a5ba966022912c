"""`ops.custom_call`: what a kernel is given, when it runs, and how it fails."""

import inspect
import re

import numpy as np
import pytest

import abele
from abele import TensorSpec, ops
from compiler.compiling import Compiled, whole_numbers
from numpy_kernels import DTYPE_NAMES, Kernel, NumpyOp, new_name
from streaming import assert_same, evaluate, f32, load, store


def here():
    """A pattern for the end of a message about the caller's line."""
    frame = inspect.stack()[1]
    return re.escape(f" ({frame.filename}:{frame.lineno})") + "$"


def graph_of(function, *inputs):
    return abele.get_ir().create_graph(function, *inputs)


class Log:
    """An op with effects and no outputs, which notes its tag and its scalar."""

    def __init__(self):
        self.entries = []
        self._op = NumpyOp(lambda x, tag: self.entries.append((tag.decode(), x.item())))

    def __call__(self, tag, x):
        assert ops.custom_call(self._op.name, [x], [], {"tag": tag}, has_effects=True) == ()
        return x


@pytest.fixture
def double():
    return NumpyOp(lambda x: 2 * x)


# What a kernel is given.


def test_several_inputs_and_outputs_of_other_types(device):
    op = NumpyOp(lambda a, b: (a @ b, np.argmax(a, 1), a.sum() > 0))
    specs = [
        TensorSpec((3, 2), abele.float32),
        TensorSpec((3,), abele.int64),
        TensorSpec((), abele.bool),
    ]
    a, b = whole_numbers(3, 5), whole_numbers(5, 2, dtype=np.int8)
    product, best, positive = evaluate(
        device, lambda *xs: ops.custom_call(op.name, xs, specs), a, b
    )
    assert_same(product, a @ b)
    assert_same(best, np.argmax(a, 1))
    assert positive == (a.sum() > 0)


def test_dtypes_have_the_numbers_of_the_header(ir, device):
    seen = []
    op = NumpyOp(lambda *arrays: seen.extend(array.dtype for array in arrays))
    dtypes = [getattr(abele, name) for name in DTYPE_NAMES]
    ops.custom_call(op.name, [ops.init((3,), dtype) for dtype in dtypes], [], has_effects=True)
    abele.Session(ir, device).run()
    assert seen == [dtype.as_numpy() for dtype in dtypes]


def test_views_and_constants_arrive_as_dense_arrays(device):
    x = whole_numbers(4, 6)
    op = NumpyOp(lambda *arrays: np.concatenate([array.ravel() for array in arrays]))

    def joined(t):
        parts = [
            t.T,
            ops.slice_(t, 1, 6, 2, axis=1),
            ops.broadcast_to(t[0], (2, 6)),
            t,
            t,
            t[:0],
            ops.arange(3),
            abele.constant(7.0),
            abele.constant([8.0, 9.0]),
        ]
        return ops.custom_call(op.name, parts, [TensorSpec((102,), abele.float32)])

    expected = [x.T, x[:, 1::2], x[0], x[0], x, x, [0, 1, 2, 7, 8, 9]]
    assert evaluate(device, joined, x).tolist() == np.concatenate(expected, axis=None).tolist()


def test_no_inputs_and_an_output_that_is_not_used(device):
    op = NumpyOp(lambda: (1, 2, 3, 4))
    specs = [TensorSpec((size,), abele.float32) for size in (40, 40, 0, 40)]
    assert evaluate(device, lambda: ops.custom_call(op.name, [], specs)[1]).tolist() == [2] * 40


ATTRIBUTES = {
    "integer": (-(2**63), [-(2**63)]),
    "real": (0.1, [0.1]),
    "whole_real": (2.0, [2.0]),
    "flag": (True, [1]),
    "integers": ((1, 2**62 + 1), [1, 2**62 + 1]),
    "mixed": ([1, 0.5], [1.0, 0.5]),
    "nothing": ([], []),
    "array": (np.int8([1, 2]), [1, 2]),
    "scalar": (np.float32(0.5), [0.5]),
    "text": ("größe", "größe".encode()),
    "no_text": ("", b""),
    "raw bytes": (b"\0\xff", b"\0\xff"),
}


def test_attributes(ir, device):
    seen = {}
    given = {name: value for name, (value, _) in ATTRIBUTES.items()}
    ops.custom_call(NumpyOp(seen.update).name, [], [], given, has_effects=True)
    abele.Session(ir, device).run()
    # Comparing the text tells 2 from 2.0.
    assert {name: repr(value) for name, value in seen.items()} == {
        name: repr(value) for name, (_, value) in ATTRIBUTES.items()
    }


def test_a_variable_is_read_as_it_was_and_can_take_the_result(ir, device):
    flip = NumpyOp(np.flip)
    w = abele.variable(f32(1, 2, 3))
    before = flip(w)
    w += 10
    ops.var_updates.copy_var_update_(w, flip(w))
    output = store(before)
    v = abele.variable(f32(4, 5))
    ops.var_updates.copy_var_update_(v, flip(v))
    session = abele.Session(ir, device)
    assert_same(session.run()[output], f32(3, 2, 1))
    assert_same(session.get_tensor_data(w), f32(13, 12, 11))
    assert_same(session.get_tensor_data(v), f32(5, 4))


@pytest.mark.usefixtures("ir")
def test_each_output_has_its_own_meta_shape():
    specs = [TensorSpec((2,), abele.float32, (4,)), TensorSpec((2,), abele.int8)]
    shard = ops.init((2,), abele.float32, meta_shape=(8,))
    assert [t.spec for t in ops.custom_call("any", [shard], specs)] == specs


# When it runs.


def test_pure_calls_are_merged_and_dropped():
    scale = NumpyOp(lambda x, by: x * by)

    def program(x):
        scale(x, by=5)
        return scale(x, by=2) + scale(x, by=2) + scale(x, by=3)

    assert_same(evaluate("cpu", program, f32(1, 2)), f32(7, 14))
    assert scale.calls == 2


def test_calls_with_effects_are_neither_merged_nor_dropped(device):
    numbers = iter([1, 10, 100])
    take = NumpyOp(lambda _: next(numbers))

    def program(x):
        first, _, third = (take(x, has_effects=True) for _ in range(3))
        return third - first

    assert_same(evaluate(device, program, f32(0)), f32(99))


def test_effects_keep_their_order_through_calls_loops_and_branches(ir, device):
    log, feeds = Log(), {}
    x = load(np.float32(0), feeds)
    log("start", x)
    ops.call(graph_of(lambda y: log("call", y + 1), x), x)
    ops.repeat(graph_of(lambda y, z: log("trip", y) + log("same", z) + 1, x, x), 2, x, x)
    ops.while_loop(graph_of(lambda y: y < 2, x), graph_of(lambda y: log("while", y) + 1, x), x)
    then, otherwise = (graph_of(lambda y, tag=tag: log(tag, y), x) for tag in ("then", "else"))
    ops.conditional(x > 0, then, otherwise, [x], [x])
    x += 5
    log("end", x)

    session = abele.Session(ir, device)
    for _ in range(3):
        session.run(feeds)
    assert log.entries == 3 * [
        *[("start", 0), ("call", 1), ("trip", 0), ("same", 0), ("trip", 1), ("same", 0)],
        *[("while", 0), ("while", 1), ("else", 0), ("end", 5)],
    ]


def test_an_effect_keeps_its_place_among_prints(device, capfd):
    seen = []
    peek = NumpyOp(lambda x: (seen.append(capfd.readouterr()), x)[1])

    def program(x):
        ops.print_tensor(x, "before")
        peek(x, has_effects=True)
        return ops.print_tensor(x, "after")

    evaluate(device, program, f32(1))
    assert re.findall("before|after", "".join(seen[0])) == ["before"]


@pytest.mark.parametrize("has_effects", [False, True])
def test_in_a_graph_that_is_too_large_to_inline(device, has_effects):
    roll = NumpyOp(lambda x: np.roll(x, 1))

    def layer(x):
        for _ in range(25):
            x = roll(x, has_effects=has_effects) + 1
        return x

    def program(x):
        graph = graph_of(layer, x)
        ops.call(graph, -x)
        return ops.call(graph, *ops.call(graph, x))

    x = whole_numbers(7)
    assert_same(evaluate(device, program, x), np.roll(x, 50) + 50)
    assert roll.calls == (75 if has_effects or device == "reference" else 50)


def test_in_a_graph_whose_code_is_loaded_on_demand(device, double):
    def program(x):
        for graph in (graph_of(lambda y: double(double(y)), x), graph_of(lambda y: -double(y), x)):
            ops.remote_code_load(graph)
            (x,) = ops.call(graph, x)
        return x

    assert_same(evaluate(device, program, f32(1, 2)), f32(-8, -16))


def test_a_loop_carries_its_result(device):
    roll = NumpyOp(lambda x, by: np.roll(x, by, 0))
    x = whole_numbers(64, 65)
    result = evaluate(device, lambda t: ops.repeat(graph_of(lambda y: roll(y, by=1), t), 200, t), x)
    assert_same(result, np.roll(x, 200, 0))


def test_a_pure_call_leaves_a_loop_in_which_it_never_changes(double):
    def program(x):
        return ops.repeat(graph_of(lambda y, z: y + double(z), x, x), 5, x, x)

    assert_same(evaluate("cpu", program, f32(1)), f32(11))
    assert double.calls == 1


def test_a_pure_call_does_not_run_where_the_program_would_not_reach_it(device, double):
    def program(x):
        body = graph_of(lambda y, z: y + double(z), x, x)
        (looped,) = ops.while_loop(graph_of(lambda y, _: y < 0, x, x), body, x, x)
        then, otherwise = graph_of(lambda y: double(y) + 1, x), graph_of(lambda y: -y, x)
        (chosen,) = ops.conditional(x < 0, then, otherwise, [x], [x])
        return looped, chosen

    assert evaluate(device, program, np.float32(3)) == [3, -3]
    assert double.calls == 0


def test_each_replica_calls_with_its_own_data(device):
    square, ir = NumpyOp(np.square), abele.Ir(replication=3)
    with ir.main_graph:
        source = abele.h2d_stream((5,), abele.float32)
        total = store(ops.collectives.replicated_all_reduce(square(ops.host_load(source))))
    x = whole_numbers(3, 5)
    outputs = abele.Session(ir, device).run({source: x})
    assert_same(outputs[total], np.tile((x * x).sum(0), (3, 1)))


# Gradients.


def test_a_gradient_cannot_pass_through_it(ir, double):
    line = []

    def loss(x):
        (y,), line[:] = ops.custom_call(double.name, [x], [x.spec]), [here()]
        return ops.sum(y)

    words = f"through the custom_call '{double.name}'; wrap it in custom_gradient"
    with ir.main_graph, pytest.raises(ValueError, match=words) as raised:
        abele.grad(loss)(abele.constant([1.0]))
    assert re.search(line[0].removesuffix("$"), str(raised.value))


def test_a_gradient_may_go_around_it(device, double):
    sign = NumpyOp(lambda x: x > 0)

    def loss(x):
        (mask,) = ops.custom_call(sign.name, [x], [TensorSpec(x.shape, abele.bool)])
        return ops.sum(ops.where(mask, x * double(ops.detach(x)), -x))

    assert_same(evaluate(device, abele.grad(loss), f32(3, -4)), f32(6, -1))


@pytest.mark.parametrize("setting", ["plain", "recompute", "repeat"])
def test_a_custom_gradient_of_kernels(device, setting):
    forward, backward = NumpyOp(lambda x: x**3), NumpyOp(lambda g, x: 3 * g * x**2)
    cube = abele.custom_gradient(forward, lambda gradient, _, x: backward(gradient, x))
    twice = {
        "plain": lambda x: cube(cube(x)),
        "recompute": abele.recompute(lambda x: cube(cube(x))),
        "repeat": lambda x: ops.repeat(graph_of(cube, x), 2, x)[0],
    }[setting]
    x = f32(1, -2, 0.5)
    value, gradient = evaluate(device, abele.value_and_grad(lambda t: ops.sum(twice(t))), x)
    assert value == (x**9).sum()
    assert_same(gradient, 9 * x**8)


def test_recomputing_does_not_repeat_an_effect(device, double):
    log = Log()

    def square(x):
        log("forward", x)
        double(x, has_effects=True)
        return x * x

    def loss(x):
        return ops.repeat(graph_of(square, x), 2, abele.recompute(square)(x))[0]

    assert evaluate(device, abele.grad(loss), np.float32(2)) == 8 * 2**7
    assert log.entries == [("forward", 2), ("forward", 4), ("forward", 16)]
    assert double.calls == 3


def test_the_result_of_an_effect_is_saved_but_cannot_be_recomputed(device, double):
    def loss(x):
        return x * double(ops.detach(x), has_effects=True)

    assert evaluate(device, abele.grad(loss), np.float32(3)) == 6
    assert double.calls == 1
    with pytest.raises(ValueError, match=f"result of the custom_call '{double.name}', which has"):
        evaluate(device, abele.grad(abele.recompute(loss)), np.float32(3))


def test_an_effect_in_a_custom_gradient_happens_once(device):
    log = Log()
    spy = abele.custom_gradient(ops.identity, lambda gradient, *_: log("backward", gradient))
    assert evaluate(device, abele.grad(lambda x: 5 * spy(x * x)), np.float32(3)) == 30
    assert log.entries == [("backward", 5)]


# Failures.


def refuse_negatives(x):
    if (x < 0).any():
        raise ValueError("a negative number")
    return x


def test_a_failure_has_the_message_and_the_line_and_the_session_goes_on(ir, device):
    op, source = NumpyOp(refuse_negatives), abele.h2d_stream((2,), abele.float32)
    x = ops.host_load(source) + 1
    (y,), line = ops.custom_call(op.name, [x], [x.spec]), here()
    output = store(y + 1)
    session = abele.Session(ir, device)
    message = f"^custom_call: the kernel '{op.name}' failed: ValueError: a negative number{line}"
    for _ in range(3):
        with pytest.raises(RuntimeError, match=message):
            session.run({source: f32(1, -2)})
        assert_same(session.run({source: f32(1, 2)})[output], f32(3, 4))


def test_a_failure_without_a_message_has_the_status(ir, device):
    name = new_name("silent")
    for each in ("cpu", "cuda"):
        abele.register_kernel(name, each, Kernel(lambda _: -7))
    _, line = ops.custom_call(name, [], [], has_effects=True), here()
    with pytest.raises(RuntimeError, match=f"'{name}' failed with status -7{line}"):
        abele.Session(ir, device).run()


def test_a_message_may_fill_all_its_room(device):
    def complain(_):
        raise ValueError("x" * 5000)

    with pytest.raises(RuntimeError, match=r"failed: ValueError: x{1012} \("):
        evaluate(device, NumpyOp(complain), f32(1))


def test_a_failure_on_one_replica_frees_those_that_wait_for_it(device):
    op, ir = NumpyOp(refuse_negatives), abele.Ir(replication=3)
    with ir.main_graph:
        source = abele.h2d_stream((), abele.float32)
        total = store(ops.collectives.replicated_all_reduce(op(ops.host_load(source))))
    session = abele.Session(ir, device)
    with pytest.raises(RuntimeError, match="a negative number"):
        session.run({source: f32(1, -1, 1)})
    assert_same(session.run({source: f32(1, 2, 3)})[total], f32(6, 6, 6))


def test_a_missing_kernel_is_reported_on_attaching(ir, device):
    def body(x):
        (y,), line[:] = ops.custom_call("absent", [x], [x.spec]), [here()]
        return y

    line, x = [], abele.variable(1.0)
    store(ops.conditional(x < 0, graph_of(body, x), graph_of(ops.negate, x), [x], [x])[0])
    message = "custom_call: no kernel 'absent' is registered for '(cpu|cuda)'; use load_kernels.*"
    with pytest.raises(RuntimeError, match=message + line[0]):
        abele.Session(ir, device)


def test_a_graph_that_is_never_called_needs_no_kernel(device):
    def program(x):
        graph_of(lambda y: ops.custom_call("absent", [y], [y.spec], has_effects=True), x)
        return -x

    assert_same(evaluate(device, program, f32(1)), f32(-1))


def test_a_detached_session_needs_its_kernels_only_to_attach(device):
    name, ir, calls = new_name("late"), abele.Ir(), []
    with ir.main_graph:
        ops.custom_call(name, [], [], has_effects=True)
    session = abele.Session(ir, device, attach=False)
    with pytest.raises(RuntimeError, match=f"no kernel '{name}'"), session:
        pass
    for each in ("cpu", "cuda"):
        abele.register_kernel(name, each, Kernel(lambda _: calls.append(1) or 0))
    with session:
        session.run()
    assert calls == [1]


SPEC = TensorSpec((2,), abele.float32)
MISTAKES = [
    (ValueError, "name of the kernel must not be empty", ("", [], [SPEC])),
    (ValueError, "name of the kernel .* null character", ("a\0b", [], [SPEC])),
    (ValueError, "'k' has no outputs, so it would never run", ("k", [], [])),
    (TypeError, "a list of TensorSpec, not TensorSpec", ("k", [], SPEC)),
    (TypeError, "expected a TensorSpec, not tuple", ("k", [], [(2,)])),
    (ValueError, "-1", ("k", [], [TensorSpec((-1,), abele.float32)])),
    (ValueError, "-4", ("k", [], [TensorSpec((2,), abele.float32, (-4,))])),
    (TypeError, "expected a mapping, not list", ("k", [], [SPEC], [1])),
    (TypeError, "attribute's name, not int", ("k", [], [SPEC], {1: 1})),
    (ValueError, "name of an attribute must not be empty", ("k", [], [SPEC], {"": 1})),
    (TypeError, "attribute 'a' must be a number.*got NoneType", ("k", [], [SPEC], {"a": None})),
    (TypeError, "attribute 'a' must be a number.*got list", ("k", [], [SPEC], {"a": [[1]]})),
    (ValueError, "attribute 'a' does not fit int64", ("k", [], [SPEC], {"a": 2**63})),
]


@pytest.mark.parametrize(("error", "words", "arguments"), MISTAKES)
def test_a_mistake_is_refused_at_the_call(ir, error, words, arguments):
    before = str(ir)
    with pytest.raises(error, match=rf"^custom_call: .*{words}.*test_custom_call.py:\d+\)$"):
        ops.custom_call(*arguments)
    assert str(ir) == before


# Tools.


def test_explain_profile_and_stats_list_it(ir, double):
    x = abele.variable(f32(1, 2, 3))
    (y,), line = ops.custom_call(double.name, [x], [x.spec]), here()
    store(y)
    session = abele.Session(ir)
    assert session.stats()["kernels"] == 1
    _, title, shapes, *_ = session.explain().splitlines()
    assert re.match(f"  {double.name}: custom{line}", title)
    assert shapes == "    shapes: (float32[3]) -> (float32[3])"

    with session.profile(print_table=False) as profile:
        session.run()
        session.run()
    (row,) = (row for row in profile.rows if row["kind"] == "custom")
    assert (row["name"], row["calls"], row["bytes"]) == (double.name, 2, 2 * 2 * 12)
    assert re.match(line, f" ({row['location']})")


def test_cached_code_holds_neither_the_kernel_nor_its_attributes(tmp_path):
    add, multiply = NumpyOp(lambda x, k: x + k), NumpyOp(lambda x, k: x * k)

    def run(op, k):
        compiled = Compiled(lambda x: op(x + 1, k=k) - 1, f32(1, 2), cache_dir=tmp_path)
        return compiled.run()[0].tolist(), compiled.stats["compiled_kernels"] > 0

    assert run(add, 2) == ([3, 4], True)
    assert run(add, 3) == ([4, 5], False)
    assert run(multiply, 3) == ([5, 8], False)
