"""Abele compiles a whole tensor program into one executable.

Build a program in an `Ir`, then run it with a `Session`:

    ir = abele.Ir()
    with ir.main_graph:
        x = abele.h2d_stream((2,), abele.float32)
        y = abele.d2h_stream((2,), abele.float32)
        abele.ops.host_store(y, 2 * abele.ops.host_load(x) + 1)
    print(abele.Session(ir).run({x: [1.0, 2.0]})[y])
"""

from abele import dtypes, fp8_utils, ops, random_seed, transforms, utils
from abele._context import in_sequence, name_scope
from abele._core import (
    Constant,
    CoreError,
    DeviceToHostStream,
    Graph,
    HostToDeviceStream,
    InternalError,
    Ir,
    IrOptions,
    RemoteBuffer,
    ReplicaGrouping,
    ScaleError,
    Session,
    Step,
    Tensor,
    UndefinedValue,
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
    remote_buffer,
    remote_replica_sharded_variable,
    remote_variable,
    replica_sharded_buffer,
    replica_sharded_variable,
    variable,
)
from abele._jit import State, jit, state
from abele._op import Op
from abele._spec import TensorSpec
from abele._tracing import Module, TensorByRef
from abele._types import HostData, TensorLike
from abele.dtypes import (
    bfloat16,
    bool,
    complex64,
    complex128,
    double,
    dtype,
    float,
    float8_143,
    float8_152,
    float8_e4m3fn,
    float8_e5m2,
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
from abele.ops import CallSiteInfo, ConditionalSiteInfo
from abele.random_seed import create_seeds
from abele.transforms import custom_gradient, grad, recompute, value_and_grad

gcg = get_current_graph
gmg = get_main_graph
gir = get_ir

__all__ = [
    "CallSiteInfo",
    "ConditionalSiteInfo",
    "Constant",
    "CoreError",
    "DeviceToHostStream",
    "Graph",
    "HostData",
    "HostToDeviceStream",
    "InternalError",
    "Ir",
    "IrOptions",
    "Module",
    "Op",
    "RemoteBuffer",
    "ReplicaGrouping",
    "ScaleError",
    "Session",
    "State",
    "Step",
    "Tensor",
    "TensorByRef",
    "TensorLike",
    "TensorSpec",
    "UndefinedValue",
    "Variable",
    "__version__",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "constant",
    "create_seeds",
    "custom_gradient",
    "d2h_stream",
    "double",
    "dtype",
    "dtypes",
    "float",
    "float8_143",
    "float8_152",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "fp8_utils",
    "gcg",
    "get_current_graph",
    "get_ir",
    "get_main_graph",
    "gir",
    "gmg",
    "grad",
    "graph_input",
    "graph_output",
    "h2d_stream",
    "half",
    "in_sequence",
    "int8",
    "int16",
    "int32",
    "int64",
    "jit",
    "name_scope",
    "ops",
    "random_seed",
    "recompute",
    "remote_buffer",
    "remote_replica_sharded_variable",
    "remote_variable",
    "replica_sharded_buffer",
    "replica_sharded_variable",
    "state",
    "transforms",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "utils",
    "value_and_grad",
    "variable",
]
