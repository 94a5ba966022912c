"""Flavours, lifetimes, hooks, contexts, the ambiguity check, DOT output and threads."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest

import abele
import popxl
from abele import in_sequence, ops
from streaming import assert_same, evaluate, f32, store


class Tagged(abele.Ir):
    def __init__(self):
        super().__init__(flavour="popxl")
        self.tag = "mine"


def doubling():
    return abele.get_ir().create_graph(lambda x: 2 * x, abele.TensorSpec((), abele.float32))


@pytest.mark.parametrize(
    ("make", "ir_of"),
    [
        (abele.get_main_graph, lambda graph: graph.ir),
        (lambda: abele.variable(1.0), lambda tensor: tensor.ir),
        (lambda: abele.constant(1.0) + 1, lambda tensor: tensor.graph.ir),
        (lambda: ops.call_with_info(doubling(), 1.0), lambda site: site.called_graph.ir),
        (lambda: abele.transforms.autodiff(doubling()), lambda info: info.graph.ir),
    ],
)
def test_a_handle_keeps_the_very_object_of_its_ir(make, ir_of):
    with Tagged().main_graph:
        reference = weakref.ref(abele.get_ir())
        handle = make()
    gc.collect()
    assert ir_of(handle) is reference()
    assert (ir_of(handle).tag, ir_of(handle).flavour) == ("mine", "popxl")
    del handle
    gc.collect()
    assert reference() is None


def test_an_ir_that_refers_to_itself_is_collected():
    ir = Tagged()
    with ir.main_graph:
        ir.weight = abele.variable(1.0)
    ir.main_graph.register_op_created_hook(lambda _, owner=ir: owner)
    reference = weakref.ref(ir)
    del ir
    gc.collect()
    assert reference() is None


def test_flavours():
    assert abele.Ir().flavour == "abele"
    with pytest.raises(ValueError, match="'onnx'"):
        abele.Ir(flavour="onnx")
    for flavour, error in [("abele", ValueError), ("popxl", abele.CoreError)]:
        with abele.Ir(flavour=flavour).main_graph:
            with pytest.raises(error, match=r"float32\[\], got float32\[2\]"):
                ops.call(doubling(), f32(1, 2))
            with pytest.raises(ValueError, match="missing"):
                ops.call(doubling())


def test_stream_names_may_repeat_under_popxl(device):
    ir = Tagged()
    with ir.main_graph:
        a, b = (abele.h2d_stream((), abele.float32, "x") for _ in range(2))
        difference = store(ops.host_load(a) - ops.host_load(b))
    with abele.Session(ir, device) as session:
        assert session.run({a: 5.0, b: 3.0})[difference] == 2


def test_ops_are_listed_as_the_user_made_them(ir):
    x = abele.variable(np.ones((2, 2), np.float32))
    y = x @ x
    z = y + 1
    graph = ir.create_graph(lambda a: ops.exp(a) * a, z)
    site = ops.call_with_info(graph, z)
    gradient = abele.transforms.autodiff(graph).graph
    (one,) = ir.main_graph.constants
    assert len(site.outputs) > 1
    assert ir.main_graph.ops == (
        abele.Op("matmul", (x, x), (y,)),
        abele.Op("add", (y, one), (z,)),
        abele.Op("call", (z,), site.outputs),
    )
    assert gradient.outputs[0] in {output for op in gradient.ops for output in op.outputs}


def test_a_hook_sees_each_op_of_its_own_graph(ir):
    seen = []
    handle = ir.main_graph.register_op_created_hook(seen.append)
    x = ops.exp(abele.variable(1.0))
    graph = doubling()
    with pytest.raises(ValueError, match="reshape"):
        x.reshape((2,))
    ops.call(graph, x)
    assert tuple(seen) == ir.main_graph.ops
    assert [op.kind for op in seen] == ["exp", "call"]
    with pytest.raises(ValueError, match="no hook"):
        graph.remove_op_created_hook(handle)
    ir.main_graph.remove_op_created_hook(handle)
    ops.exp(x)
    assert len(seen) == 2


def test_a_hook_may_add_ops_remove_itself_and_raise(device):
    def build(x):
        graph = abele.get_current_graph()

        def hook(op):
            graph.remove_op_created_hook(handle)
            found.append(op.outputs[0] + 1)
            raise KeyError

        found, handle = [], graph.register_op_created_hook(hook)
        with pytest.raises(KeyError):
            ops.negate(x)
        return found

    assert_same(evaluate(device, build, f32(3)), f32(-2))


def test_a_function_that_raises_leaves_no_graph(device):
    ir, kept = abele.Ir(), []

    def broken(x):
        kept.extend([x * f32(1, 2), *ops.call(callee, ops.host_load(stream))])
        raise KeyError

    with ir.main_graph:
        x, callee, stream = (
            abele.constant(f32(3, 4)),
            doubling(),
            abele.h2d_stream((), abele.float32),
        )
        result = store(x + 1)
        before = str(ir)
        with pytest.raises(KeyError):
            ir.create_graph(broken, x)
        assert str(ir) == before
        assert not ir.get_all_h2d_streams()
        assert kept[0].shape == (2,)
        with pytest.raises(ValueError, match="discarded"):
            ops.call(kept[0].graph, x)
        with pytest.raises(RuntimeError, match="discarded"), kept[0].graph:
            pass
        with callee:
            abele.graph_output(callee.inputs[0])
    assert_same(abele.Session(ir, device).run()[result], f32(4, 5))


@pytest.mark.usefixtures("ir")
def test_placement_is_recorded():
    v = abele.variable(1.0)
    with popxl.ipu(2):
        with popxl.io_tiles():
            inner = v + 1
        outer = v + 1
    placements = [(t.ipu, t.tile_set) for t in (inner, outer, v + 1)]
    assert placements == [(2, "io"), (2, "compute"), (0, "compute")]
    for name in ("ipu", "tile_set"):
        for t in (v, abele.constant(1.0)):
            with pytest.raises(abele.UndefinedValue, match=name):
                getattr(t, name)
    assert (v.meta_shape, v.scope, v.in_sync_with_ipu) == ((), "", True)
    assert not v.location_info.isRemote()
    assert not v.location_info.isSharded()


def test_the_context_follows_its_blocks():
    context = popxl.context.get_current_context()
    with abele.name_scope("a"), abele.name_scope("b"), in_sequence():
        assert (context.name_scopes, context.in_sequence) == (("a", "b"), True)
        assert in_sequence("pass")(lambda: context.in_sequence)() == "pass"
        assert in_sequence(False)(lambda: context.in_sequence)() is False
    assert (context.name_scopes, context.in_sequence) == ((), None)


def bump(x):
    return ops.add_(x, abele.constant(1, x.dtype))


def write_then_read(x):
    bump(x)
    return x * 2


def in_blocks(outer, first, second):
    """A write and a read, each in a block of its own inside `outer`. None stands for no block."""

    def block(mode):
        return nullcontext() if mode is None else in_sequence(mode)

    def build(x):
        with block(outer):
            with block(first):
                bump(x)
            with block(second):
                return x * 2

    return build


def by_reference(x):
    def callee(t: abele.TensorByRef):
        t += 1

    ops.call(abele.get_ir().create_graph(callee, x), x)
    return x * 2


def traced(x):
    abele.get_ir().create_graph(write_then_read, x)


def through_slices(read):
    return lambda x: (bump(ops.slice_(x, 0, 2)), ops.exp(ops.slice_(x, *read)))


ORDERED = [
    lambda x: bump(x) * 2,
    lambda x: ops.add_(x, x * 2),
    lambda x: (bump(x.flatten()), x * 2),
    in_sequence()(write_then_read),
    in_sequence()(by_reference),
    in_sequence()(traced),
    in_blocks(True, False, False),
    in_blocks(True, None, True),
    in_sequence(False)(in_sequence()(write_then_read)),
    through_slices((2, 4)),
]
AMBIGUOUS = [
    write_then_read,
    lambda x: (bump(x.reshape_((2, 2))), x * 2),
    lambda x: (bump(ops.concat_([x * 2, x])), x * 3),
    by_reference,
    traced,
    in_blocks(None, True, True),
    in_blocks(False, True, True),
    in_blocks(True, None, "pass"),
    in_sequence()(in_sequence(False)(write_then_read)),
    through_slices((1, 4)),
]


@pytest.mark.parametrize("build", ORDERED + AMBIGUOUS)
def test_the_ambiguity_check(build, device):
    ir = abele.Ir()
    with ir.main_graph:
        build(abele.variable(f32(1, 2, 3, 4)))
    abele.Session(ir, "reference")
    ir.options.check_inplace_ambiguity = True
    refusal = pytest.raises(abele.CoreError, match=r"^Inplacing ambiguity detected\..*test_ir.py")
    with refusal if build in AMBIGUOUS else nullcontext():
        abele.Session(ir, device)


def test_dot_checkpoint_escapes_names(ir, tmp_path):
    ops.call(doubling(), abele.variable(1.0, name='a"b\\\nc&d'))
    path = ir.dot_checkpoint("Final", tmp_path / "new")
    assert path == tmp_path / "new" / "Final.dot"
    lines = [line.strip() for line in path.read_text().splitlines()]
    assert lines[0] == "digraph ir {"
    assert any(line.endswith(r'[label="a\"b\\ c&amp;d: float32[]"];') for line in lines)
    assert sum("shape=box" in line for line in lines) == 2
    with pytest.raises(ValueError, match="without a directory"):
        ir.dot_checkpoint("../up", tmp_path)
    with pytest.raises(RuntimeError, match="cannot make"):
        ir.dot_checkpoint("Final", path)


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        (r"exp: expected \(t: Tensor\), got \(list\)", lambda: ops.exp([1.0])),
        (r"exp: expected .*, got \(x=int\)", lambda: ops.exp(x=1)),
        (r"add_program: expected .*name: str", lambda: abele.Ir().add_program(3)),
        (r"__init__: expected .*flavour: str", lambda: abele.Ir(flavour=1)),
        (r".*int\), got \(Ir, str\)", lambda: setattr(abele.Ir(), "num_host_transfers", "2")),
    ],
)
def test_an_argument_of_the_wrong_type_names_its_line(text, mistake):
    with pytest.raises(TypeError, match="^" + text) as raised:
        mistake()
    assert "\n" not in str(raised.value)
    assert str(raised.value).endswith(f"({__file__}:{mistake.__code__.co_firstlineno})")


def test_threads_build_and_run_separate_irs(device):
    def work(trips):
        def build(x, count):
            with abele.name_scope(str(trips)):
                body = abele.get_ir().create_graph(lambda x: x + trips, x)
                (y,) = ops.repeat(body, count, x)
            assert y.name.startswith(f"{trips}/t")
            return y

        return evaluate(device, build, f32(1), np.int32(trips))

    with ThreadPoolExecutor(2) as pool:
        assert [y[0] for y in pool.map(work, range(8))] == [1 + n * n for n in range(8)]
