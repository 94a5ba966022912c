"""How the shape of a whole follows its shards through a program."""

import pytest

import abele
import popxl
from abele import ops
from abele.ops import var_updates

WHOLE = (2, 4)


def shard(meta_shape=WHOLE):
    return ops.init((4,), abele.float32, meta_shape=meta_shape)


def plain():
    return shard(())


def test_it_is_part_of_the_spec(ir):
    spec = shard().spec
    assert spec == abele.TensorSpec((4,), abele.float32, WHOLE) != plain().spec
    with ir.create_empty_graph():
        assert abele.graph_input(**spec).spec == spec
        with pytest.raises(ValueError, match="graph_input"):
            abele.graph_input((4,), abele.float32, meta_shape=(-1,))
    assert (shard().location_info.isSharded(), plain().location_info.isSharded()) == (True, False)


COMBINATIONS = {
    "add": ops.add,
    "mul": ops.mul,
    "add_": ops.add_,
    "greater": ops.greater,
    "maximum": ops.maximum,
    "where": lambda a, b: ops.where(a > 0, b, b),
    "scaled_add": lambda a, b: ops.scaled_add(a, b, 2, 3),
    "scaled_add_": lambda a, b: ops.scaled_add_(a, b, b=-0.1),
    "copy_var_update_": var_updates.copy_var_update_,
    "accumulate_": var_updates.accumulate_,
    "moving_average_": lambda a, b: var_updates.accumulate_moving_average_square_(a, b, 0.9),
    "adam_updater": lambda a, b: var_updates.adam_updater(
        a, b, time_step=ops.init((), abele.float32), beta1=0.9, beta2=0.99
    ),
    "adam_var_update": lambda a, b: var_updates.adam_var_update(a, b, 1.0, 1.0),
}


@pytest.mark.parametrize("op", COMBINATIONS.values(), ids=COMBINATIONS)
@pytest.mark.usefixtures("ir")
def test_ops_of_two_tensors(op):
    pairs = [(shard(), shard()), (shard(), plain()), (plain(), shard()), (plain(), plain())]
    assert [op(*pair).meta_shape for pair in pairs] == [WHOLE, WHOLE, WHOLE, ()]
    with pytest.raises(ValueError, match=r"meta_shapes are .* \(.*test_meta_shape\.py"):
        op(shard(), shard((8,)))


def test_a_conflict_leaves_the_ir_unchanged(ir):
    a, b = shard(), shard((8,))
    before = str(ir), ir.main_graph.tensors
    for conflicting in [a.__iadd__, a.__mul__, lambda other: ops.scaled_add(a, other, 2, 3)]:
        with pytest.raises(ValueError, match="meta_shapes"):
            conflicting(b)
    assert (str(ir), ir.main_graph.tensors) == before


def test_a_conflict_is_popxls_core_error():
    with pytest.raises(abele.CoreError, match="meta_shapes"):
        popxl.Ir().create_graph(lambda: shard() + shard((8,)))


KEEPING = {
    "scalar": lambda t: 1 - t * 2,
    "cast": lambda t: ops.cast(t, abele.float16),
    "fp8": lambda t: ops.pow2scale_cast_to_fp8(t, abele.constant(0), abele.float8_143),
    "pow": lambda t: t**3,
    "clip": lambda t: ops.clip(t, 0, 1),
    "print": lambda t: ops.print_tensor(t, print_gradient=True),
    "scale_": lambda t: var_updates.accumulator_scale_(t, 0.5),
    "zero_": var_updates.accumulator_zero_,
}
for unary in [
    ops.identity,
    ops.io_tile_copy,
    ops.detach,
    ops.detach_,
    ops.exp,
    ops.relu_,
    ops.gelu,
    ops.geluerf,
    ops.swish,
    ops.sign,
    ops.isnan,
]:
    KEEPING[unary.__name__] = unary


@pytest.mark.parametrize("op", KEEPING.values(), ids=KEEPING)
@pytest.mark.usefixtures("ir")
def test_ops_that_keep_it(op):
    assert op(shard()).meta_shape == WHOLE


DROPPING = {
    "sum": ops.sum,
    "softmax": ops.softmax,
    "cumsum": ops.cumsum,
    "reverse": lambda t: t[::-1],
    "reshape": lambda t: t.reshape((2, 2)),
    "reshape_": lambda t: t.reshape_((2, 2)),
    "broadcast": lambda t: t + ops.init((3, 4), abele.float32),
    "matmul": lambda t: t @ ops.init((4, 4), abele.float32),
}


@pytest.mark.parametrize("op", DROPPING.values(), ids=DROPPING)
@pytest.mark.usefixtures("ir")
def test_ops_that_move_elements_drop_it(op):
    assert (op(shard()) + 1).meta_shape == ()


def test_calls_and_loops(ir):
    x, y = shard(), plain()
    body = ir.create_graph(lambda a, b: (a * 2, b * 2), x, y.spec)
    test = ir.create_graph(lambda a: ops.sum(a) < 0, x)
    assert [t.meta_shape for t in body.inputs] == [WHOLE, ()]
    for results in [
        ops.call(body, x, y),
        ops.repeat(body, 2, x, y),
        ops.repeat(body, abele.constant(2), x, y),
        ops.while_loop(test, body, x, y),
        ops.scan(lambda c, row: ((c[0] + row, c[1]), row), (x, y), plain())[0],
    ]:
        assert [t.meta_shape for t in results] == [WHOLE, ()]
    with pytest.raises(ValueError, match=r"^call: .*meta_shapes"):
        ops.call(body, shard((8,)), y)
    with pytest.raises(ValueError, match=r"^repeat: .*meta_shapes"):
        ops.repeat(ir.create_graph(lambda _: shard((8,)), x), 2, x)


def test_a_call_that_grows(ir):
    graph = ir.create_graph(ops.exp, shard())
    site = ops.call_with_info(graph, shard())
    with graph:
        abele.graph_output(shard((8,)))
    assert [t.meta_shape for t in site.outputs] == [WHOLE, (8,)]


def test_conditionals(ir):
    flag = abele.constant(True)
    some, none, other = map(ir.create_graph, [shard, plain, lambda: shard((8,))])
    for branches in [(some, none), (none, some)]:
        assert ops.conditional(flag, *branches)[0].meta_shape == WHOLE
    with pytest.raises(ValueError, match=r"^conditional: .*meta_shapes"):
        ops.conditional(flag, some, other)


@pytest.mark.parametrize("op", [ops.add, ops.mul, lambda a, b: ops.sum(a) + ops.sum(b)])
def test_a_gradient_has_that_of_its_tensor(ir, op):
    x, y = shard(), plain()
    graph = ir.create_graph(lambda a, b: op(a, b), x, y)  # noqa: PLW0108
    site = ops.call_with_info(graph, x, y)
    info = abele.transforms.autodiff(graph)
    assert [t.spec for t in info.graph.inputs] == [t.spec for t in info.inputs]
    gradients = ops.call(info.graph, site.outputs[0], inputs_dict=info.inputs_dict(site))
    assert [t.meta_shape for t in gradients] == [WHOLE, ()]


@pytest.mark.usefixtures("ir")
def test_function_transforms():
    x = shard()
    assert abele.grad(lambda t: ops.sum(t * t))(x).meta_shape == WHOLE
    assert abele.recompute(ops.exp)(x).meta_shape == WHOLE
    assert abele.recompute(lambda t: t + x)(plain()).meta_shape == WHOLE
    # The user's backward need not know of shards.
    custom = abele.custom_gradient(ops.exp, lambda *_: plain())
    assert abele.grad(lambda t: ops.sum(custom(t)))(x).meta_shape == WHOLE
