"""PopXL's module paths and signatures, which programs rely on by position and by keyword."""

import ast
import importlib
import inspect
import math
from functools import reduce

import pytest

import abele
import popxl

DTYPES = """dtype bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float8_143 float8_152
    float16 half float32 float float64 double complex64 complex128"""
TENSORS = """Tensor Variable Constant TensorSpec TensorByRef variable constant graph_input
    graph_output remote_variable remote_replica_sharded_variable replica_sharded_buffer
    replica_sharded_variable"""
STREAMS = "h2d_stream d2h_stream HostToDeviceStream DeviceToHostStream"
CONTEXTS = "get_current_graph gcg get_main_graph gmg get_ir gir name_scope ipu io_tiles in_sequence"
AUTODIFF = "autodiff GradGraphInfo ExpectedConnection ExpectedConnectionType"
MODULES = {
    "popxl": f"""{DTYPES} {TENSORS} {STREAMS} {CONTEXTS} Ir Graph Module Session create_seeds ops
        transforms __version__ TensorStorage ReplicatedTensorSharding TensorLocation TileSet
        ExecutionContext RemoteBuffer remote_buffer ReplicaGrouping""",
    "popxl.tensor": f"""{TENSORS} ScalarType HostTensor HostScalarTensor TensorLike
        host_tensor_types""",
    "popxl.dtypes": f"{DTYPES} np_dtype_float8_143 np_dtype_float8_152",
    "popxl.context": f"{CONTEXTS} get_current_context op_debug_context debug_context_frame_offset",
    "popxl.session": "Session d2hStreamBufferMaps h2dStreamBufferMaps",
    "popxl.errors": "UndefinedValue",
    "popxl.utils": "to_numpy downcast_np_dtypes np_dtype_float8_143 np_dtype_float8_152",
    "popxl.testing": "get_all_dtypes get_all_int_dtypes",
    "popxl.ir": "Ir",
    "popxl.graph": "Graph",
    "popxl.module": "Module",
    "popxl.remote_buffer": "RemoteBuffer remote_buffer",
    "popxl.replica_grouping": "ReplicaGrouping",
    "popxl.streams": STREAMS,
    "popxl.random_seed": "create_seeds MAX_UINT64 uint64_to_two_uint32 two_uint32_to_uint64",
    "popxl.fp8_utils": "host_pow2scale_cast_to_fp8",
    "popxl.ops": "PadType CallSiteInfo ConditionalSiteInfo",
    "popxl.ops.utils": "check_in_graph check_tensor_ipu_and_tile_set",
    "popxl.ops.call": "call call_with_info CallSiteInfo",
    "popxl.ops.conv": "conv conv_transpose PadType",
    "popxl.ops.collectives": "CommGroup CommGroupType",
    "popxl.ops.var_updates": "accumulate_",
    "popxl.transforms": f"{AUTODIFF} merge_exchange io_tile_exchange decompose_sum",
    "popxl.transforms.autodiff": AUTODIFF,
    "popart": """popart_exception poplar_application_runtime_error versionString getLogger DataType
        VirtualGraphMode""",
}
FUNCTIONS_TOO = {
    "popxl.remote_buffer",
    "popxl.ops.call",
    "popxl.ops.conv",
    "popxl.transforms.autodiff",
}

AMP = "available_memory_proportion=None"
WINDOW = "stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1, pad_type='not_set'"
GROWN = "output_padding=(), output_shape=()"
HINTS = "available_memory_proportions=None, partials_types=None, enable_conv_dithering=None"
FP8_HINTS = "available_memory_proportions=None, enable_conv_dithering=None"
POOL = """t, kernel_size, stride=None, padding=None, out_pads=None, dilation=None,
    in_dilations=None, auto_pad='not_set', ceil_mode=False"""
BRANCHES = """cond, then_branch, else_branch, then_inputs=None, else_inputs=None,
    then_inputs_dict=None, else_inputs_dict=None"""
MOMENTS = "acc_first_order, acc_second_order, weight=None, time_step=None, weight_decay=None"
FP8 = "log2_scale=None, nan_on_overflow=None"
SIGNATURES = {
    "popxl": {
        "variable": f"""data, dtype=None, name=None, downcast=True, replica_grouping=None,
            retrieval_mode=None, {FP8}""",
        "remote_variable remote_replica_sharded_variable": f"""data, remote_buffer, offset=0,
            dtype=None, name=None, downcast=True, replica_grouping=None,
            retrieval_mode='one_per_group', {FP8}""",
        "replica_sharded_variable": f"""data, dtype=None, name=None, downcast=True,
            replica_grouping=None, shard_over=None, retrieval_mode='one_per_group', {FP8}""",
        "replica_sharded_buffer": "shape, dtype, replica_grouping=None, shard_over=None, entries=1",
        "remote_buffer": "tensor_shape, tensor_dtype, entries=1",
        "RemoteBuffer.__init__": "tensor_shape, tensor_dtype, entries",
        "RemoteBuffer.set_remote_buffer_info": "tensor_dtype, tensor_shape, entries",
        "RemoteBuffer.validate_tensor_matches_buffer": "t, num_shards=1",
        "constant": f"data, dtype=None, name=None, downcast=True, {FP8}",
        "graph_input": "shape, dtype, name=None, by_ref=False, meta_shape=None",
        "graph_output": "t",
        "h2d_stream d2h_stream": "shape, dtype, name=None",
        "TensorSpec": "shape, dtype, meta_shape=()",
        "Ir": "replication=1",
        "Ir.replica_grouping": "stride=1, group_size=None",
        "Ir.replica_grouping_from_assignments": "assignment",
        "Ir.create_graph": "fn, *args, **kwargs",
        "Ir.create_empty_graph": "name=None",
        "Ir.dot_checkpoint": "check, save_dir=None",
        "Graph.get_tensor": "tensor_id",
        "Graph.register_op_created_hook": "fn",
        "Graph.remove_op_created_hook": "handle",
        "Tensor.strides": "shape=None",
        "Tensor.copy_to_ipu": "destination, source=None",
        "Variable.copy_to_ipu Constant.copy_to_ipu": "dst, src=None",
        "name_scope": "name",
        "ipu": "ipu",
        "in_sequence": "mode=True",
        "Session": "ir, device_desc='cpu', weights_to_host_on_exit=True",
        "create_seeds": """seed, offset=0, batches_per_step=1, gradient_accumulation_factor=1,
            replicas=1""",
        "utils.to_numpy": f"x, dtype=None, downcast=True, copy=True, {FP8}",
        "utils.table_to_string": "rows, delimiter=' | ', header=True",
        "testing.get_all_int_dtypes": "include_signed=True, include_unsigned=True",
    },
    "popxl.fp8_utils": {
        "host_pow2scale_cast_to_fp8": "src, dtype=None, log2_scale=0, nan_on_overflow=True",
        "host_pow2scale_cast_from_fp8": "src, dtype=None, log2_scale=0",
        "host_fp8_mse_scale host_fp8_mse_scale_pb": "src, dtype=None",
    },
    "popxl.transforms": {
        "autodiff": """graph, grads_provided=None, grads_required=None,
            called_graphs_grad_info=None, return_all_grad_graphs=False""",
        "io_tile_exchange": "verify_overlap=True",
        "decompose_sum": "graph",
    },
    "popxl.ops": {
        """abs ceil cos exp exp_ floor log log2 negate relu relu_ sign sin sqrt tanh swish swish_
        gelu gelu_ geluerf geluerf_ detach detach_ isnan isinf isfinite logical_not lamb_square
        flatten flatten_ io_tile_copy""": "t",
        "logical_and logical_or equal add add_ sub mul div fmod": "lhs, rhs",
        "greater": "input, other",
        "maximum": "*ts",
        "pow": "t, e",
        "clip clamp": "t, min=-inf, max=inf",
        "where": "condition, lhs, rhs",
        "cast utils.cast_if_needed": "t, data_type",
        "scaled_add scaled_add_": "X, Y, a=1.0, b=1.0",
        "increment_mod increment_mod_": "t, increment, modulus",
        "sum mean prod max min median l1 l2 sumsquare logsum logsumexp": (
            "t, axis=None, keepdims=False"
        ),
        "argmax argmin": "t, dim=0, keepdim=False",
        "cumsum": "t, dim=0",
        "topk": f"t, k, axis, largest, sorted, {AMP}",
        "histogram": "t, levels, absolute_of_input",
        "softmax utils.handle_negative_axis": "t, axis",
        "matmul": f"lhs, rhs, {AMP}, output_type=None, partials_type=None",
        "reshape reshape_": "t, shape",
        "squeeze": "t, axes=None",
        "transpose transpose_": "t, permutation=None",
        "concat concat_": "ts, axis=0",
        "split": "t, splits, axis=0",
        "slice slice_": "t, start=None, stop=None, step=None, axis=None",
        "subsample": "t, strides",
        "dynamic_slice": "t, index, axes, sizes, no_overlap",
        "dynamic_update dynamic_update_": "t, index, t_update, axes, sizes, no_overlap",
        "gather tied_gather": f"t, indices, axis=0, {AMP}, zero_OOR=False",
        "groupedgather": f"t, indices, axis=0, group_size=1, {AMP}, zero_OOR=False",
        "scatter": f"t, indices, values, axis=0, {AMP}",
        "scatter_reduce": f"""data, indices, reduction, initial_values=None, axis=0, axis_size=None,
            enable_index_broadcast=True, {AMP}""",
        "onehot": "t, num_classes, values, axis",
        "nll_loss": "probs, labels, ignore_index=None, reduction='mean', log_prob=False",
        "nll_loss_with_softmax_grad": (
            "probs, labels, loss_grad=1, ignore_index=None, reduction='mean'"
        ),
        "group_norm": "t, weight, bias, num_groups, eps=1e-5",
        "layer_norm": "t, weight, bias, eps=1e-5",
        "batch_norm_inference": "t, scale, bias, mean, var, epsilon=1e-5, momentum=0.9",
        "conv": f"t, weight, {WINDOW}, {HINTS}",
        "conv_transpose": f"t, weight, {WINDOW}, {GROWN}, {HINTS}",
        "conv_pow2scaled": f"t, weight, log2_scale, {WINDOW}, {FP8_HINTS}",
        "conv_transpose_pow2scaled": f"t, weight, log2_scale, {WINDOW}, {GROWN}, {FP8_HINTS}",
        "matmul_pow2scaled": f"lhs, rhs, log2_scale, {AMP}",
        "pow2scale_cast_to_fp8 pow2scale_cast_from_fp8": "t, log2_scale, data_type",
        "average_pool": POOL,
        "max_pool": f"{POOL}, storage_order='row'",
        "interpolate": """t, scale_factor=(1.0, 1.0, 1.0, 1.0), mode='nearest',
            nearest_mode='round_prefer_floor', coordinate_transformation_mode='half_pixel'""",
        "roi_align": "t, rois, batch_index, output_size, spatial_scale, sampling_ratio",
        "init": "shape, dtype, name=None, init_type='zero', meta_shape=None",
        "identity rename": "t, output_name=None",
        "ipu_copy": "t, destination, source=None",
        "print_tensor": """t, title=None, print_self=True, print_gradient=False,
            summarise_threshold=1000, edge_items=3, max_line_width=75, digits=8,
            float_format='auto', separator=' ', open_bracket='[', close_bracket=']'""",
        "dropout": "t, seed_tensor, p",
        "shaped_dropout": "t, seed_tensor, shape, ratio",
        "random_uniform": "seed_tensor, shape, low=0.0, high=1.0, dtype=float32",
        "random_normal": "seed_tensor, shape, mean=0.0, std=1.0, dtype=float32",
        "split_random_seed": "seed, n=2",
        "host_load": "h2d_stream, name=None",
        "host_store": "d2h_stream, t",
        "call": "graph, *inputs, inputs_dict=None",
        "call_with_info": "graph, *inputs, inputs_dict=None, check_inputs=True",
        "repeat": "graph, repeat_count, *inputs, inputs_dict=None",
        "repeat_with_info": "graph, repeat_count, *inputs, inputs_dict=None, check_inputs=True",
        "conditional": BRANCHES,
        "conditional_with_info": f"{BRANCHES}, check_inputs=True",
    },
    "popxl.ops.var_updates": {
        "accumulate_": "t, X, f=None",
        "accumulate_square_": "t, X, f=1.0",
        "accumulate_mean_": "t, X, step",
        "accumulate_moving_average_ accumulate_moving_average_square_": "t, X, f",
        "accumulator_scale_": "t, f",
        "accumulator_zero_": "t",
        "sparse_accumulate_": "t, X, indices, axis=0, f=None, W=None",
        "copy_var_update_": "t, X",
        "adam_updater lamb_updater": f"{MOMENTS}, beta1=None, beta2=None, epsilon=1e-7",
        "adamax_updater": f"{MOMENTS}, beta1=0.9, epsilon=1e-7",
        "adam_var_update": "t, x, r1, r2, learning_rate=None, max_weight_norm=None",
    },
}
# Abele's own parameters, which may follow PopXL's.
ADDED = {"self", "saturate"}


def parse(signature):
    """The names of the parameters in order, each with its default."""
    spec = ast.parse(f"def {signature}: ...").body[0].args
    positional = spec.posonlyargs + spec.args
    defaults = [None] * (len(positional) - len(spec.defaults)) + spec.defaults
    known = {"inf": math.inf, "float32": popxl.float32, "abele": abele, "popxl": popxl}

    def entry(parameter, default):
        if default is None:
            return (parameter.arg,)
        value = eval(ast.unparse(default), known)
        return parameter.arg, tuple(value) if isinstance(value, list) else value

    entries = [*map(entry, positional, defaults), *["*"] * bool(spec.vararg)]
    entries += [*map(entry, spec.kwonlyargs, spec.kw_defaults), *["**"] * bool(spec.kwarg)]
    return [entry for entry in entries if entry[0] not in ADDED]


def signature_of(function):
    try:
        signature = inspect.signature(function)
    except ValueError:
        # pybind11 gives a signature only as a docstring's first line.
        return function.__doc__.splitlines()[0]
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"f{inspect.Signature(bare)}"


@pytest.mark.parametrize("path", MODULES)
def test_module_paths(path):
    module = importlib.import_module(path)
    assert [name for name in MODULES[path].split() if not hasattr(module, name)] == []
    root, *parts = path.split(".")
    expected = getattr(module, parts[-1]) if path in FUNCTIONS_TOO else module
    assert reduce(getattr, parts, importlib.import_module(root)) is expected


@pytest.mark.parametrize(
    ("path", "name", "parameters"),
    [
        pytest.param(path, name, parameters, id=name)
        for path, table in SIGNATURES.items()
        for names, parameters in table.items()
        for name in names.split()
    ],
)
def test_signatures(path, name, parameters):
    function = reduce(getattr, name.split("."), importlib.import_module(path))
    assert parse(signature_of(function)) == parse(f"f({parameters})")
