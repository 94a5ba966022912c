"""Tracing, calls, contexts and gradient graphs."""

import typing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import abele
from abele import TensorByRef, ops
from abele.transforms import ExpectedConnection, ExpectedConnectionType, GradGraphInfo, autodiff
from streaming import assert_same, evaluate, f32

PAIR = abele.TensorSpec((2,), abele.float32)
Reference = TensorByRef


def test_arguments_become_inputs_in_the_order_of_the_signature():
    seen = {}

    def function(x, scale, group, *rest, options, bias=PAIR, **named):
        seen.update(locals())

    ir, options = abele.Ir(), {"spec": PAIR}
    graph = ir.create_graph(function, PAIR, 3, (PAIR, PAIR), PAIR, z=PAIR, options=options, a=PAIR)
    assert list(graph.inputs_by_name) == ["x", "group_0", "group_1", "rest_0", "bias", "z", "a"]
    assert graph.name.endswith("order_of_the_signature.function_subgraph(0)")
    assert (seen["scale"], seen["group"]) == (3, list(graph.inputs[1:3]))
    assert seen["options"] is options
    assert graph.outputs == ()


@pytest.mark.parametrize(
    ("function", "count"),
    [(lambda x: x, 1), (lambda x: (x, -x), 2), (lambda x: (x * n for n in range(3)), 3)],
)
def test_results_become_outputs(function, count):
    assert len(abele.Ir().create_graph(function, PAIR).outputs) == count


def test_a_module_declares_inputs_of_its_own(device):
    class Scale(abele.Module):
        def __init__(self):
            self.factor = None

        def build(self, x, offset):
            self.factor = abele.graph_input(x.shape, x.dtype, "factor")
            abele.graph_output(-x)
            return x * self.factor + offset

    def program(x):
        module = Scale()
        graph = abele.get_ir().create_graph(module, x, offset=1)
        assert graph.name.endswith("Scale_subgraph(0)")
        assert graph.inputs_by_name["factor"] is module.factor
        return ops.call(graph, x, inputs_dict={module.factor: [10, 100]})

    assert np.array(evaluate(device, program, f32(1, 2))).tolist() == [[-1, -2], [11, 201]]
    with pytest.raises(NotImplementedError):
        abele.Module()()


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (abele.Tensor, 1),
        ("list[abele.Tensor]", 1),
        ("Undefined", 1),
        (TensorByRef, 2),
        (TensorByRef | None, 2),
        (list[TensorByRef], 2),
        (tuple[TensorByRef, ...], 2),
        (typing.List["TensorByRef"], 2),  # noqa: UP006
        ("Undefined[abele.TensorByRef]", 2),
        ("Reference", 2),
    ],
    ids=str,
)
def test_an_annotation_passes_by_reference(annotation, expected):
    def increment(xs):
        xs[0] += 1

    def program(x):
        ops.call(abele.get_ir().create_graph(increment, [x]), [x])
        return x

    increment.__annotations__["xs"] = annotation
    assert evaluate("reference", program, np.float32(1)) == expected


def test_call_site_info(device):
    def step(x, y):
        x += y
        return 2 * y

    def program(a, b):
        graph = abele.get_ir().create_graph(step, a, b)
        site = ops.call_with_info(graph, iter([a]), inputs_dict={graph.inputs[1]: b})
        site.set_parent_input_modified(a)
        assert site.called_graph is graph
        assert abele.get_main_graph().called_graphs == (graph,)
        assert (
            site.inputs == (a, b) == (site.parent_input(0), site.graph_to_parent(graph.inputs[1]))
        )
        assert site.outputs == (site.parent_output(0),)
        assert site.parent_to_graph(b) is graph.inputs[1]
        assert site.graph_to_parent_input_index(1) == site.parent_to_graph_input_index(1) == 1
        assert site.graph_to_parent_output_index(0) == site.parent_to_graph_output_index(0) == 0
        return a, *site.outputs

    assert evaluate(device, program, np.float32(1), np.float32(5)) == [6, 10]


def test_contexts_nest_and_survive_exceptions(ir):
    subgraph = ir.create_empty_graph("inner")
    with subgraph as entered:
        assert entered is subgraph is abele.get_current_graph()
        assert abele.get_main_graph() is ir.main_graph
        inner = abele.constant(1)
    assert inner in subgraph
    assert inner not in ir.main_graph
    assert subgraph.constants == (inner,)

    with pytest.raises(ZeroDivisionError), abele.name_scope("lost"):
        ir.create_graph(lambda: 1 / 0)
    assert abele.get_current_graph() is ir.main_graph
    assert abele.constant(1, name="kept").name == "kept"
    with pytest.raises(RuntimeError, match="Ir"), abele.Ir().main_graph:
        pass
    assert abele.get_ir() is ir


@pytest.mark.usefixtures("ir")
def test_contexts_work_as_decorators():
    @abele.name_scope("outer")
    @abele.in_sequence()
    def make(name):
        with abele.name_scope("inner"), abele.in_sequence("pass"), abele.in_sequence(False):
            return abele.constant(1, name=name).name

    assert [make("a"), make("b")] == ["outer/inner/a", "outer/inner/b"]


@pytest.mark.usefixtures("ir")
def test_each_thread_has_its_own_current_graph():
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(abele.get_current_graph).exception(), RuntimeError)
        assert pool.submit(evaluate, "cpu", ops.negate, f32(1)).result() == -1


def test_streams_and_programs_of_an_ir(ir):
    source, unused = abele.h2d_stream((2,), abele.int8, "x"), abele.h2d_stream((), abele.int8)
    sink = abele.d2h_stream(source.spec.shape, source.spec.dtype)
    ops.host_store(sink, ops.host_load(source))
    assert (source.name, source.shape, source.dtype) == ("x", (2,), abele.int8)
    assert unused.name != source.name
    assert (ir.get_all_h2d_streams(), ir.get_all_d2h_streams()) == ({source}, {sink})
    evaluation = ir.add_program("evaluate")
    assert ir.programs == (ir.main_graph, evaluation)
    assert "host_load" in str(ir)


def test_autodiff_of_a_graph_that_is_already_called(device):
    def program(x, w):
        graph = abele.get_ir().create_graph(lambda x, w: ops.sum(ops.tanh(x * w)), x, w)
        forward = ops.call_with_info(graph, x, w)
        info = autodiff(graph)
        assert info.forward_graph is graph
        assert info.outputs == graph.inputs
        assert info.inputs == tuple(entry.fwd_tensor for entry in info.expected_inputs)
        assert info.expected_inputs[0].connection_type is ExpectedConnectionType.FwdGrad

        backward = ops.call_with_info(info.graph, 1, inputs_dict=info.inputs_dict(forward))
        assert tuple(info.fwd_graph_ins_to_grad_parent_outs(backward)) == graph.inputs
        gradients = info.fwd_parent_ins_to_grad_parent_outs(forward, backward)
        assert list(gradients) == [x, w]
        return list(gradients.values())

    x, w = f32(1, 2), f32(0.5, -0.25)
    slope = 1 - np.tanh(0.5) ** 2
    np.testing.assert_allclose(evaluate(device, program, x, w), [slope * w, slope * x], rtol=1e-6)


def test_a_gradient_graph_made_by_hand(device):
    def program(x):
        ir = abele.get_ir()
        inner = ir.create_graph(lambda x: x * x, x)
        outer = ir.create_graph(lambda x: ops.call(inner, x), x)
        custom = GradGraphInfo(
            ir.create_graph(lambda gradient: 7 * gradient, x),
            inner,
            [ExpectedConnection(ExpectedConnectionType.FwdGrad, inner.outputs[0])],
            [ExpectedConnection(ExpectedConnectionType.FwdGrad, inner.inputs[0])],
        )
        infos = autodiff(
            outer, called_graphs_grad_info={inner: custom}, return_all_grad_graphs=True
        )
        assert list(infos) == [inner, outer]
        forward = ops.call_with_info(outer, x)
        return ops.call(infos[outer].graph, x, inputs_dict=infos[outer].inputs_dict(forward))

    assert_same(evaluate(device, program, f32(1, 2)), f32(7, 14))


def test_an_op_can_be_traced_like_any_function(ir):
    x = ops.init((2, 3), abele.float32)
    graph = ir.create_graph(ops.sum, x, keepdims=True)
    assert (graph.name, list(graph.inputs_by_name)) == ("sum_subgraph(0)", ["t"])
    assert graph.outputs[0].shape == (1, 1)
    assert list(ir.create_graph(ops.maximum, x, x).inputs_by_name) == ["args_0", "args_1"]
    with pytest.raises(TypeError, match="function or a Module"):
        ir.create_graph(len, x)
