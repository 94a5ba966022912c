"""Abele compiles a whole tensor program into one executable.

Build a program in an `Ir`, then run it with a `Session`:

    ir = abele.Ir()
    with ir.main_graph:
        x = abele.h2d_stream((2,), abele.float32)
        y = abele.d2h_stream((2,), abele.float32)
        abele.ops.host_store(y, 2 * abele.ops.host_load(x) + 1)
    print(abele.Session(ir).run({x: [1.0, 2.0]})[y])
"""

from abele import dtypes, ops, transforms
from abele._context import in_sequence, name_scope
from abele._core import (
    Constant,
    DeviceToHostStream,
    Graph,
    HostToDeviceStream,
    InternalError,
    Ir,
    Session,
    Step,
    Tensor,
    Variable,
    __version__,
    constant,
    d2h_stream,
    get_current_graph,
    get_ir,
    get_main_graph,
    graph_input,
    graph_output,
    h2d_stream,
    variable,
)
from abele._spec import TensorSpec
from abele._tracing import Module, TensorByRef
from abele._types import HostData, TensorLike
from abele.dtypes import (
    bfloat16,
    bool,
    double,
    dtype,
    float,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from abele.ops import CallSiteInfo

gcg = get_current_graph
gmg = get_main_graph
gir = get_ir

__all__ = [
    "CallSiteInfo",
    "Constant",
    "DeviceToHostStream",
    "Graph",
    "HostData",
    "HostToDeviceStream",
    "InternalError",
    "Ir",
    "Module",
    "Session",
    "Step",
    "Tensor",
    "TensorByRef",
    "TensorLike",
    "TensorSpec",
    "Variable",
    "__version__",
    "bfloat16",
    "bool",
    "constant",
    "d2h_stream",
    "double",
    "dtype",
    "dtypes",
    "float",
    "float16",
    "float32",
    "float64",
    "gcg",
    "get_current_graph",
    "get_ir",
    "get_main_graph",
    "gir",
    "gmg",
    "graph_input",
    "graph_output",
    "h2d_stream",
    "half",
    "in_sequence",
    "int8",
    "int16",
    "int32",
    "int64",
    "name_scope",
    "ops",
    "transforms",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "variable",
]
