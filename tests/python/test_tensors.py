"""Dtypes, tensors and their operators, as Python sees them."""

import copy
import gc
import operator
import pickle
import sys
import types
import weakref

import numpy as np
import pytest

import abele
from abele import ops
from op_table import ALL, is_float
from streaming import Exported, assert_same, evaluate, f32


@pytest.mark.parametrize("numpy_type", ALL, ids=str)
def test_a_dtype_is_one_object_that_agrees_with_numpy(numpy_type):
    name, kind = numpy_type.name, "f" if is_float(numpy_type) else numpy_type.kind
    dtype = getattr(abele, name)
    package = "popxl" if "popxl" in sys.modules else "abele"
    assert (dtype.name, repr(dtype), dtype.as_numpy()) == (
        name,
        f"{package}.dtypes.{name}",
        numpy_type,
    )
    flags = dtype.is_int, dtype.is_floating_point, dtype.is_signed, dtype.is_complex
    assert flags == (kind in "iu", kind == "f", kind in "if", False)
    for alias in (dtype, name, numpy_type, numpy_type.type, np.zeros(1, numpy_type)):
        assert abele.dtype.as_dtype(alias) is dtype
    assert abele.dtype.from_name(name) is copy.deepcopy(dtype) is pickle.loads(pickle.dumps(dtype))


def test_complex_dtypes_are_only_names(ir):
    dtype = abele.dtype.as_dtype(np.complex64)
    assert (dtype.is_complex, dtype.is_signed, dtype.is_floating_point) == (True, True, False)
    with pytest.raises(TypeError, match="real"):
        ops.init((), dtype)
    assert ir.main_graph.tensors == ()


def test_other_names_of_dtypes():
    assert (abele.half, abele.float, abele.double) == (abele.float16, abele.float32, abele.float64)
    python_types = [abele.dtype.as_dtype(python_type) for python_type in (float, int, bool)]
    assert python_types == [abele.float32, abele.int64, abele.bool]


@pytest.mark.parametrize("value", ["float31", None, 3, str, np.longdouble])
def test_no_dtype_matches(value):
    with pytest.raises(ValueError, match="dtype"):
        abele.dtype.as_dtype(value)


def test_torch_dtypes(monkeypatch):
    class Int16:
        def __repr__(self):
            return "torch.int16"

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(int16=Int16()))
    assert abele.dtype.as_dtype(abele.int16.as_torch()) is abele.int16
    with pytest.raises(TypeError, match="uint16"):
        abele.uint16.as_torch()


@pytest.mark.parametrize(
    ("made_by_the_library", "error"),
    [(abele.dtype, TypeError), (abele.Graph, TypeError), (abele.Tensor, RuntimeError)],
)
def test_constructors_refuse(made_by_the_library, error):
    with pytest.raises(error):
        made_by_the_library()


def test_properties(ir):
    with abele.name_scope("layer"):
        t = abele.variable(np.zeros((2, 3)), name="w")
    assert (t.name, t.id, t.dtype, t.shape) == ("layer/w", "layer/w", abele.float32, (2, 3))
    assert (t.rank, t.nelms, len(t), t.T.shape) == (2, 6, 2, (3, 2))
    assert t.ir is ir
    assert t.graph is ir.main_graph
    assert repr(t) == "Variable[layer/w float32[2,3]]"


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize("axis", [1, np.int8(1), np.array(1), [-1], (1,), np.array([1])], ids=repr)
def test_an_axis_is_any_integer_or_a_sequence_of_them(axis):
    assert ops.sum(abele.constant(np.zeros((2, 3))), axis).shape == (2,)


def test_a_spec_is_a_hashable_mapping(ir):
    spec = abele.constant([[1, 2]]).spec
    assert dict(spec) == spec.to_dict() == {"shape": (1, 2), "dtype": abele.int32, "meta_shape": ()}
    assert spec.to_tuple() == (spec.shape, spec.dtype, ())
    assert {spec: "found"}[abele.TensorSpec(np.array([1, 2]), abele.int32)] == "found"
    assert spec != abele.TensorSpec((1, 2), abele.uint32)
    with ir.create_empty_graph():
        assert abele.graph_input(**spec).spec == spec
    with pytest.raises(TypeError, match="dtype"):
        abele.TensorSpec((1,), "int32")


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize("make", [abele.variable, abele.constant], ids=["variable", "constant"])
@pytest.mark.parametrize(
    ("data", "options", "dtype"),
    [
        (True, {}, abele.bool),
        (1, {}, abele.int32),
        (1.0, {}, abele.float32),
        (np.uint8(1), {}, abele.uint8),
        ([[1], [2]], {}, abele.int32),
        (np.ones(2, np.uint64), {}, abele.uint32),
        (np.ones(2, np.int64), {"downcast": False}, abele.int64),
        (2**63, {"downcast": False}, abele.uint64),
        ([1, 2], {"dtype": abele.int64}, abele.int64),
        (np.ones(2, np.float16), {"dtype": abele.float32}, abele.float32),
        (10**30, {"dtype": abele.float32}, abele.float32),
    ],
)
def test_the_dtype_of_host_data(make, data, options, dtype):
    tensor = make(data, **options)
    assert tensor.dtype is dtype
    value = abele.Session(tensor.ir, "reference").get_tensor_data(tensor)
    assert_same(value, np.asarray(data, dtype.as_numpy()))


def test_one_object_stands_for_each_tensor(ir):
    variable, constant = abele.variable(1.0, name="v"), abele.constant(2.0)
    total = variable + constant
    assert [type(t) for t in (variable, constant, total)] == [
        abele.Variable,
        abele.Constant,
        abele.Tensor,
    ]
    found = ir.main_graph.tensors
    assert all(a is b for a, b in zip(found, (variable, constant, total), strict=True))
    assert ir.main_graph.get_tensor("v") is variable
    assert variable == found[0]
    assert variable != total

    gone = weakref.ref(variable)
    del variable, found
    assert gone() is None
    assert type(ir.main_graph.get_tensor("v")) is abele.Variable


def test_a_tensor_keeps_its_ir_alive():
    with abele.Ir().main_graph:
        tensor = abele.variable([1.0, 2.0])
    gc.collect()
    assert_same(abele.Session(tensor.ir).get_tensor_data(tensor), f32(1, 2))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "matmul"])
def test_operators_take_host_data_on_either_side(device, name):
    op = getattr(operator, name)
    x, y = f32([1, 2], [3, 4]), f32([4, 2], [1, -8])
    others = [y, y.astype(np.float64), y.astype(">f4"), y.tolist(), Exported(y)]
    expected = [op(x, y), op(y, x)] * (len(others) + 1)
    if name != "matmul":
        others += [2, 2.0, np.float32(2), np.int64(2)]
        expected += [op(x, 2), op(2, x)] * 4

    def on_both_sides(t, u):
        return [op(*pair) for other in (u, *others) for pair in [(t, other), (other, t)]]

    for actual, wanted in zip(evaluate(device, on_both_sides, x, y), expected, strict=True):
        assert_same(actual, wanted)


def test_logical_and_unary_operators(device):
    x, y = np.array([0, 0, 1, 2], np.int32), np.array([0, 4, 0, 1], np.int32)
    results = evaluate(device, lambda x, y: (x & y, x | y, ~x, True & x, False | y, -x), x, y)
    assert np.array(results).tolist() == [
        [0, 0, 0, 1], [0, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 1], [0, 0, -1, -2],
    ]  # fmt: skip


def test_in_place_operators_mutate_and_keep_the_object(ir, device):
    original = t = abele.variable([1.0, 2.0])
    t += 3
    t *= [2, 4]
    t -= abele.constant(2.0)
    t /= 2
    assert t is original
    session = abele.Session(ir, device)
    session.run()
    assert_same(session.get_tensor_data(original), f32(3, 9))


def test_shorthands_that_end_in_an_underscore_are_views(device):
    def write_through_each(t):
        for copied in (t.T, t.transpose(), t.flatten(), t.reshape((4,)), t.detach()):
            ops.add_(copied, abele.constant(100.0))
        for view in (t.T_, t.transpose_((1, 0)), t.flatten_(), t.reshape_(np.array([4, 1]))):
            ops.add_(view, abele.constant(np.arange(4.0).reshape(view.shape)))
        return t

    assert_same(evaluate(device, write_through_each, f32([0, 0], [0, 0])), f32([0, 6], [6, 12]))


@pytest.mark.usefixtures("ir")
def test_other_types_get_their_turn_at_an_operator():
    class Other:
        def __radd__(self, _):
            return "reflected"

    assert abele.constant(1.0) + Other() == "reflected"


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize(
    "misuse",
    [
        iter,
        np.exp,
        lambda t: 1 in t,
        lambda t: t + "1",
        lambda t: t * None,
        lambda t: ops.add(t, 1),
        lambda _: ops.abs(None),
    ],
)
def test_what_tensors_do_not_support(misuse):
    with pytest.raises(TypeError):
        misuse(abele.constant([1.0]))
