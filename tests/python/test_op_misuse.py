"""Every argument of every op is spoilt in turn. Each call works, or gives a typed error."""

import contextlib
import math
import re
from functools import cache

import numpy as np
import pytest

import abele
import popart
import popxl
from abele import ops
from abele.ops.var_updates import adam_updater, lamb_updater
from numpy_kernels import NumpyOp
from public_ops import PUBLIC_OPS, parameters_of

LARGEST = 2**63 - 1


def floats(*shape):
    return ops.init(shape, abele.float32)


def ints(*shape):
    return ops.init(shape, abele.int32)


def bools(*shape):
    return ops.init(shape, abele.bool)


def float8s(*shape):
    return ops.init(shape, abele.float8_143)


def seed():
    return ops.init((2,), abele.uint32)


def graph(function=lambda x: -x):
    return abele.get_ir().create_graph(function, floats(2, 3))


def buffer():
    return abele.remote_buffer((2, 3), abele.float32, entries=2)


def matrices(count):
    return [floats(2, 3) for _ in range(count)]


# Arguments that fit, for the ops that need other than a matrix for each.
FITTING = {
    "accumulate_mean_ accumulate_moving_average_ accumulate_moving_average_square_": (
        lambda: [*matrices(2), 0.5]
    ),
    "accumulator_scale_ pow": lambda: [floats(2, 3), 3],
    "adam_updater lamb_updater": lambda: [*matrices(3), floats(), 0.1, 0.9, 0.99],
    "adamax_updater": lambda: [*matrices(3), floats(), 0.1],
    "adam_var_update": lambda: [*matrices(2), floats(), floats()],
    "sparse_accumulate_": lambda: [*matrices(2), ints(2)],
    "all_reduce all_reduce_identical_inputs all_reduce_identical_grad_inputs": (
        lambda: [matrices(2)]
    ),
    "arange": lambda: [1, 5],
    "attention": lambda: [floats(1, 2, 2, 3) for _ in range(3)],
    "average_pool max_pool": lambda: [floats(1, 2, 3, 4), (2, 2)],
    "batch_norm batch_norm_inference": lambda: [floats(2, 3), *(floats(3) for _ in range(4))],
    "broadcast_to reshape reshape_ tile": lambda: [floats(2, 3), (1, 2, 3)],
    "call call_with_info": lambda: [graph(), floats(2, 3)],
    "cast": lambda: [floats(2, 3), abele.int8],
    "concat concat_ stack": lambda: [matrices(2)],
    "conditional conditional_with_info": (
        lambda: [bools(), graph(), graph(), matrices(1), matrices(1)]
    ),
    "conv conv_transpose": lambda: [floats(1, 2, 3, 4), floats(2, 2, 2, 2)],
    "conv_pow2scaled conv_transpose_pow2scaled": (
        lambda: [float8s(1, 2, 3, 4), float8s(2, 2, 2, 2), ints()]
    ),
    "cross_entropy nll_loss nll_loss_with_softmax_grad gather tied_gather": (
        lambda: [floats(2, 3), ints(2)]
    ),
    "custom_call": lambda: [NumpyOp(abs).name, matrices(1), [floats(2, 3).spec], {"k": 1}],
    "dropout": lambda: [floats(2, 3), seed(), 0.5],
    "dynamic_slice": lambda: [floats(2, 3), ints(1), [1], [2], False],
    "dynamic_update dynamic_update_": (
        lambda: [floats(2, 3), ints(1), floats(2, 2), [1], [2], False]
    ),
    "eigh": lambda: [floats(2, 2)],
    "einsum": lambda: ["ij,kj", *matrices(2)],
    "expand_dims ipu_copy roll pad split subsample": lambda: [floats(2, 3), 2],
    "group_norm": lambda: [floats(2, 3), floats(3), floats(3), 3],
    "groupedgather take_along_axis": lambda: [floats(2, 3), ints(2, 3), 1],
    "histogram": lambda: [floats(2, 3), [0, 1], False],
    "host_load": lambda: [abele.h2d_stream((2, 3), abele.float32)],
    "host_store": lambda: [abele.d2h_stream((2, 3), abele.float32), floats(2, 3)],
    "increment_mod increment_mod_": lambda: [ints(2, 3), 1, 3],
    "init": lambda: [(2, 3), abele.float32],
    "interpolate": lambda: [floats(2, 3), (2, 2), "linear"],
    "layer_norm": lambda: [floats(2, 3), floats(3), floats(3)],
    "loop_while": lambda: [lambda _: bools(), lambda x: x, floats(2, 3)],
    "matmul": lambda: [floats(2, 3), floats(3, 2)],
    "matmul_pow2scaled": lambda: [float8s(2, 3), float8s(3, 2), ints()],
    "maximum minimum": lambda: matrices(2),
    "onehot": lambda: [ints(2), abele.constant(3), floats(2), 0],
    "permute": lambda: [floats(2, 3), [(0, 0)]],
    "pow2scale_cast_from_fp8": lambda: [float8s(2, 3), ints(), abele.float16],
    "pow2scale_cast_to_fp8": lambda: [floats(2, 3), ints(), abele.float8_152],
    "random_normal random_uniform": lambda: [seed(), (2, 3)],
    "remote_code_load": lambda: [graph()],
    "remote_load": lambda: [buffer(), ints()],
    "remote_load_ remote_store": lambda: [buffer(), ints(), floats(2, 3)],
    "repeat repeat_with_info": lambda: [graph(), 2, floats(2, 3)],
    "rms_norm": lambda: [floats(2, 3), floats(3)],
    "roi_align": lambda: [floats(1, 2, 3, 4), floats(2, 4), ints(2), (2, 2), 1.0, 2],
    "rope": lambda: [floats(1, 2, 3, 4)],
    "scan": lambda: [lambda carry, x: (carry, x), *matrices(2)],
    "scatter": lambda: [floats(2, 3), ints(2, 3), floats(2, 3)],
    "scatter_reduce": lambda: [floats(2, 3), ints(2, 3), "max", None, 0, 4],
    "shaped_dropout": lambda: [floats(2, 3), seed(), (3,), 0.5],
    "split_random_seed": lambda: [seed()],
    "topk": lambda: [floats(2, 3), 2, 1, True, True],
    "while_loop": lambda: [graph(lambda _: bools()), graph(), floats(2, 3)],
}  # fmt: skip
ARGUMENTS = {name: make for names, make in FITTING.items() for name in names.split()}

VALUES = [
    None, object(), "", "what?", True, 0, -1, 2, -3, 33, 2**31, LARGEST, -LARGEST - 1, 2**64, 0.5,
    -1e300, math.inf, math.nan, (), (0,), (0, 0), (-1, -1), (1, 1, 1), (1, 0), (2**30, 2**30),
    (LARGEST, LARGEST), (-LARGEST - 1,), (2**30,) * 4, (1,) * 33, (math.nan, 1.0),
    [None], [[1], []], np.zeros((2, 0)), np.array(["a"]),
    abele.bool, abele.int8, abele.float8_152, abele.complex64,
]  # fmt: skip


@cache
def foreign_tensor():
    with abele.Ir().main_graph:
        return floats(2, 3)


def tensors_unlike(fitting):
    """Tensors that differ from `fitting` in dtype, in shape or in where they belong."""
    spec = fitting.spec if isinstance(fitting, abele.Tensor) else floats(2, 3).spec
    shape, dtype = spec.shape, spec.dtype
    shapes = [(), (0,), (5,), shape[1:], (1, *shape), (1,) * 32, (2**20, 1, 2**20, 1)]
    for axis in range(len(shape)):
        shapes += [(*shape[:axis], size, *shape[axis + 1 :]) for size in (0, 1, 7, 2**40)]
    dtypes = [abele.bool, abele.int8, abele.uint64, abele.float16, abele.float64, abele.float8_152]
    return [
        *(ops.init(other, dtype) for other in shapes),
        *(ops.init(shape, other) for other in dtypes),
        abele.constant(np.zeros(shape, np.float32)),
        graph().inputs[0],
    ]


def spoilt_calls(op, arguments, foreign):
    """Pairs of arguments and keywords."""
    parameters = parameters_of(op)
    for place, fitting in enumerate(arguments):
        tensors = [*tensors_unlike(fitting), foreign]
        lists = [[fitting[0], each] for each in tensors] if isinstance(fitting, list) else []
        for bad in VALUES + tensors + lists:
            yield [*arguments[:place], bad, *arguments[place + 1 :]], {}
    for parameter in parameters.args[len(arguments) :] + parameters.kwonlyargs:
        for bad in [*VALUES, *tensors_unlike(None), foreign]:
            yield arguments, {parameter.arg: bad}
    yield [], {}
    yield arguments, {"unheard_of": 1}


def fitting_arguments(op):
    parameters = parameters_of(op)
    required = len(parameters.args) - len(parameters.defaults)
    return ARGUMENTS.get(op.__name__, lambda: matrices(required))()


def error_of(op, arguments, keywords):
    try:
        op(*arguments, **keywords)
    except (
        TypeError,
        ValueError,
        IndexError,
        NotImplementedError,
        popart.popart_exception,
    ) as error:
        return error
    return None


@pytest.mark.parametrize("module", [abele, popxl], ids=["abele", "popxl"])
@pytest.mark.parametrize("name", sorted({op.__name__ for op in PUBLIC_OPS.values()}))
def test_a_bad_argument_is_blamed_on_the_call(name, module):
    op, ir, foreign = PUBLIC_OPS[name], module.Ir(), foreign_tensor()
    # The forms with and without their site's information are one op.
    stem, line = name.removesuffix("_with_info"), error_of.__code__.co_firstlineno + 2
    blame = re.compile(rf"{stem}(_with_info)?: [^\n]+ \(.*test_op_misuse.py:{line}\)")
    with ir.main_graph:
        fitting = fitting_arguments(op)
        assert error_of(op, fitting, {}) is None
        for arguments, keywords in spoilt_calls(op, fitting, foreign):
            if error := error_of(op, arguments, keywords):
                assert blame.fullmatch(str(error)), (error, arguments, keywords)
                assert not re.search(r"tensor<|abele\.\w+' op", str(error))
                assert module is popxl or not isinstance(error, popart.popart_exception)
    # Compiling verifies the IR of all the calls that were accepted. Huge tensors that are
    # printed stay in the program.
    with contextlib.suppress(MemoryError if name == "print_tensor" else ()):
        abele.Session(ir)


# The exception under abele and under popxl, words of its message, and the mistake.
CORE = popart.popart_exception
STATED = [
    (TypeError, CORE, r"float32\[2\].*int32\[2\]", lambda: ops.add(floats(2), ints(2))),
    (TypeError, CORE, r"float32\[2\].*int32\[2\]", lambda: floats(2) @ ints(2)),
    (ValueError, CORE, r"\[2\].*\[3\]", lambda: floats(2) * floats(3)),
    (ValueError, ValueError, "empty", lambda: floats(0) - []),
    (ValueError, ValueError, "empty", lambda: floats(0) @ []),
    (TypeError, TypeError, "Tensor", lambda: ops.add(floats(2), 1)),
    (TypeError, TypeError, "float8_143", lambda: ops.cast(floats(2), abele.float8_143)),
    (TypeError, TypeError, "float8_143", lambda: float8s(2) + float8s(2)),
    (ValueError, ValueError, "rise", lambda: ops.histogram(floats(2), [1, 1], False)),
    (ValueError, ValueError, "-1", lambda: ops.reshape(floats(4), (-1, -1))),
    (ValueError, ValueError, r"\[0,4\]", lambda: ops.reshape(floats(4), (0, 4))),
    (ValueError, ValueError, r"\[0,-1\]", lambda: ops.reshape_(floats(4), (0, -1))),
    (ValueError, ValueError, "axis 1", lambda: ops.squeeze(floats(1, 2), [1])),
    (ValueError, ValueError, "axis 2", lambda: ops.squeeze(floats(1, 2), [2])),
    (ValueError, ValueError, "twice", lambda: ops.squeeze(floats(1, 2), [0, -2])),
    (TypeError, TypeError, "int32", lambda: ops.concat([floats(2), ints(2)])),
    (TypeError, TypeError, "int32", lambda: ops.concat_([floats(2), ints(2)])),
    (ValueError, ValueError, "2 equal parts", lambda: ops.split(floats(3), 2)),
    (ValueError, ValueError, "length", lambda: ops.slice(floats(2, 3), [0, 1], [1])),
    (ValueError, ValueError, "axis_size", lambda: ops.scatter_reduce(floats(2), ints(2), "sum")),
    (ValueError, ValueError, "'all'", lambda: ops.nll_loss(floats(2), ints(), reduction="all")),
    (ValueError, ValueError, r"int32\[2\]", lambda: ops.split_random_seed(ints(2))),
    (ValueError, ValueError, r"\[2\]", lambda: ops.var_updates.accumulate_(floats(2), floats(1))),
    (ValueError, ValueError, "weight", lambda: adam_updater(*matrices(2), weight_decay=1)),
    (ValueError, ValueError, "beta2", lambda: lamb_updater(*matrices(3), floats(), beta1=0.9)),
    (ValueError, ValueError, "time_step", lambda: ops.var_updates.adamax_updater(*matrices(2))),
    (IndexError, IndexError, "offset -1 .* 2 entries", lambda: ops.remote_load(buffer(), -1)),
    (TypeError, TypeError, "offset.*float", lambda: ops.remote_load(buffer(), 1.0)),
    (TypeError, TypeError, "offset.*bool", lambda: ops.remote_load(buffer(), bools())),
    (ValueError, ValueError, r"offset.*int32\[2\]", lambda: ops.remote_load(buffer(), ints(2))),
    (ValueError, ValueError, r"\[2,3\].*\[6\]", lambda: ops.remote_store(buffer(), 0, floats(6))),
    (ValueError, ValueError, "float32.*int32", lambda: ops.remote_load_(buffer(), 0, ints(2, 3))),
    (ValueError, ValueError, r"\[2\]", lambda: floats(2).diag()),
    (TypeError, TypeError, "str", lambda: floats(2)["0"]),
    (TypeError, TypeError, "float", lambda: floats(2)[0.0]),
    (TypeError, TypeError, "float", lambda: floats(2)[[0.5]]),
    (TypeError, TypeError, "float32", lambda: floats(2)[floats(1)]),
    (TypeError, TypeError, "Tensor", lambda: floats(2)[ints() :]),
    (IndexError, IndexError, r"-3.*float32\[2\]", lambda: floats(2)[-3]),
    (IndexError, IndexError, "2 indices", lambda: floats(2)[0, 0]),
    (IndexError, IndexError, "ellipsis", lambda: floats(2)[..., ...]),
    (ValueError, ValueError, "step", lambda: floats(2)[::0]),
    (ValueError, ValueError, "limit of 32", lambda: floats()[(None,) * 33]),
]  # fmt: skip


@pytest.mark.parametrize("module", [abele, popxl], ids=["abele", "popxl"])
@pytest.mark.parametrize("row", STATED, ids=lambda row: str(row[-1].__code__.co_firstlineno))
def test_the_type_of_an_error(module, row):
    *errors, text, mistake = row
    with module.Ir().main_graph, pytest.raises(errors[module is popxl], match=text) as raised:
        mistake()
    assert str(raised.value).endswith(f"test_op_misuse.py:{mistake.__code__.co_firstlineno})")


def updated(t, at):
    t[at] = 1.0
    return t


# Each indexes an axis of size 3 with a tensor of one element.
INDEXERS = {
    "gather": ops.gather,
    "tied_gather": ops.tied_gather,
    "groupedgather": lambda t, at: ops.groupedgather(t[None], at, 1),
    "take_along_axis": ops.take_along_axis,
    "at": lambda t, at: t[at],
    "set": updated,
    "scatter": lambda t, at: ops.scatter(t, at, t[:1]),
    "scatter_reduce": lambda t, at: ops.scatter_reduce(t[:1], at, "sum", t),
    "sparse_accumulate_": lambda t, at: ops.var_updates.sparse_accumulate_(t, t[:1], at),
    "onehot": lambda t, at: ops.onehot(at, 3, t[:2], 0),
    "dynamic_slice": lambda t, at: ops.dynamic_slice(t, at, [0], [1], False),
    "dynamic_update": lambda t, at: ops.dynamic_update(t, at, t[:1], [0], [1], False),
    "roi_align": lambda t, at: ops.roi_align(
        t.reshape((3, 1, 1, 1)), floats(1, 4), at, (1, 1), 1, 1
    ),
}


@pytest.mark.parametrize("name", INDEXERS)
def test_a_stray_index_makes_the_run_raise(name, ir, device):
    source, indexer = abele.h2d_stream((1,), abele.int64), INDEXERS[name]
    result = indexer(abele.constant([1.0, 2.0, 3.0]) + floats(3), ops.host_load(source))
    ops.host_store(abele.d2h_stream(result.shape, result.dtype), result)
    session = abele.Session(ir, device)
    for stray in (3, -4, 2**32, -(2**63)):
        with pytest.raises(IndexError, match=rf"{name}: .*{stray}.*test_op_misuse.py:\d+"):
            session.run({source: np.int64([stray])}, downcast_inputs=False)
    session.run({source: [2]})
