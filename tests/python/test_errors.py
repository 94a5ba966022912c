"""A mistake raises the namesake of the C++ exception, and names the line that made it."""

import numpy as np
import pytest

import abele
from abele import ops


def zeros(*shape, dtype=abele.float32):
    return ops.init(shape, dtype)


def doubling():
    return abele.get_ir().create_graph(lambda x: 2 * x, zeros(2))


# Each function sits on the line that its message must name.
MISTAKES = [
    (ValueError, r"matmul.*float32\[8,6\].*\[3,1\]", lambda: ops.matmul(zeros(8, 6), zeros(3, 1))),
    (ValueError, r"matmul.*\[2,3\].*\[2\]", lambda: zeros(2, 3) @ zeros(2)),
    (ValueError, r"add.*\[2\].*\[3\]", lambda: zeros(2) + zeros(3)),
    (ValueError, r"sub.*\[3\].*\[2\]", lambda: np.ones(3) - zeros(2)),
    (ValueError, "reshape", lambda: zeros(2).reshape((3,))),
    (ValueError, "reduction", lambda: ops.nll_loss(zeros(2), zeros(dtype=abele.int32), None, "?")),
    (ValueError, "rank 0", lambda: len(zeros())),
    (ValueError, "call", lambda: ops.call(doubling())),
    (ValueError, "repeat", lambda: ops.repeat(doubling(), -1, zeros(2))),
    (ValueError, "do not fit", lambda: abele.get_ir().create_graph(lambda x: x)),
    (ValueError, "not int", lambda: abele.get_ir().create_graph(lambda: 1)),
    (ValueError, "not str", lambda: abele.get_ir().create_graph(lambda: [zeros(), "t"])),
    (ValueError, "'later'", lambda: abele.in_sequence("later")),
    (ValueError, "-1", lambda: abele.h2d_stream((-1,), abele.float32)),
    (TypeError, "float32.*int32", lambda: zeros(2) * zeros(2, dtype=abele.int32)),
    (TypeError, "0.5", lambda: zeros(2, dtype=abele.int32) * 0.5),
    (TypeError, "matmul", lambda: zeros(1, dtype=abele.int32) @ [0.5]),
    (TypeError, "exp.*int32", lambda: ops.exp(zeros(dtype=abele.int32))),
    (TypeError, "init.*real floats", lambda: ops.init((), abele.complex64)),
    (TypeError, "variable.*complex128", lambda: abele.variable(1j)),
    (TypeError, "constant.*object", lambda: abele.constant([None])),
    (TypeError, "constant.*not a Tensor", lambda: abele.constant(zeros())),
    (TypeError, "maximum.*not int", lambda: ops.maximum(zeros(), 1)),
    (TypeError, "ops.equal", lambda: zeros() == 0),
    (TypeError, "ops.equal", lambda: np.zeros(2) != zeros(2)),
    (TypeError, "Ir with Graph", lambda: abele.get_ir() == abele.get_main_graph()),
    (TypeError, "ops.where", lambda: bool(zeros(2) < 1)),
    (TypeError, "None", lambda: abele.in_sequence(None)),
    (TypeError, "function or a Module", lambda: abele.get_ir().create_graph(3)),
    (TypeError, "mixes", lambda: abele.get_ir().create_graph(lambda _: None, [zeros(), 1])),
    (TypeError, "mixes", lambda: abele.get_ir().create_graph(lambda **_: None, a=zeros(), b=1)),
    (TypeError, "call.*not NoneType", lambda: ops.call(doubling(), None)),
    (TypeError, "call.*not str", lambda: ops.call(doubling(), inputs_dict={"x": zeros(2)})),
    (TypeError, "autodiff.*not int", lambda: abele.transforms.autodiff(doubling(), [0])),
    (IndexError, "output", lambda: ops.call_with_info(doubling(), zeros(2)).parent_output(1)),
]  # fmt: skip


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize(("error", "text", "mistake"), MISTAKES, ids=[row[1] for row in MISTAKES])
def test_a_mistake_names_its_line(error, text, mistake):
    with pytest.raises(error, match=text) as raised:
        mistake()
    assert type(raised.value) is error
    assert str(raised.value).endswith(f"test_errors.py:{mistake.__code__.co_firstlineno})")


@pytest.mark.parametrize(
    "needs_a_graph", [abele.gcg, abele.gmg, abele.gir, zeros, lambda: abele.variable(1)]
)
def test_no_graph_is_current(needs_a_graph):
    with pytest.raises(RuntimeError, match="graph"):
        needs_a_graph()


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize(
    ("file", "shown"), [('mo"dèle {0} %s.py', 'mo"dèle {0} %s.py'), ("\udcff.py", r"\udcff.py")]
)
def test_a_file_may_have_any_name(file, shown):
    program = compile("\n\nzeros(2) + zeros(3)", file, "exec")
    with pytest.raises(ValueError, match="add") as raised:
        exec(program, {"zeros": zeros})
    assert str(raised.value).endswith(f"({shown}:3)")


def test_an_allocation_that_fails_is_a_memory_error(ir):
    ops.host_store(abele.d2h_stream((2**48,), abele.uint8), zeros(2**48, dtype=abele.uint8))
    with pytest.raises(MemoryError):
        abele.Session(ir, "reference").run()


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        (abele.Step, lambda step: step.run()),
        (abele.transforms.ExpectedConnection, lambda connection: connection.fwd_tensor),
        (abele._core.IrOptions, lambda options: options.check_log2_scale),
    ],
)
def test_an_object_that_was_never_initialised_is_refused(kind, use):
    with pytest.raises(TypeError, match="__init__"):
        use(kind.__new__(kind))
