"""Tensors, and the functions that make them from host data."""

import os
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

import abele
from abele import (
    Constant,
    RemoteBuffer,
    ReplicaGrouping,
    Tensor,
    TensorByRef,
    TensorLike,
    TensorSpec,
    Variable,
    dtypes,
    graph_input,
    graph_output,
    replica_sharded_buffer,
)
from abele._core import _at_caller
from abele._types import Array, RetrievalMode
from abele.utils import to_numpy

__all__ = [
    "Constant",
    "HostScalarTensor",
    "HostTensor",
    "ScalarType",
    "Tensor",
    "TensorByRef",
    "TensorLike",
    "TensorSpec",
    "Variable",
    "constant",
    "graph_input",
    "graph_output",
    "host_tensor_types",
    "remote_replica_sharded_variable",
    "remote_variable",
    "replica_sharded_buffer",
    "replica_sharded_variable",
    "variable",
]

ScalarType: TypeAlias = int | float | bool
HostTensor: TypeAlias = abele.HostData
HostScalarTensor: TypeAlias = ScalarType | HostTensor

# PyTorch's tensors are iterable, so it need not be imported to name them.
host_tensor_types = (np.ndarray, Iterable)


def _initial(
    data: HostScalarTensor,
    dtype: dtypes.dtype | None,
    downcast: bool,
    grouping: ReplicaGrouping | None,
    log2_scale: int | None,
    nan_on_overflow: bool | None,
) -> Array:
    """Return a variable's data by PopXL's rules."""
    array = to_numpy(data, dtype, downcast, False, log2_scale, nan_on_overflow)
    is_irregular = isinstance(grouping, ReplicaGrouping) and not grouping.is_const
    if isinstance(array, np.memmap) and is_irregular:
        warning = "popxl: an np.memmap is copied, because its grouping has no constant stride"
        os.write(2, f"{_at_caller(warning)}\n".encode(errors="backslashreplace"))
        return np.asarray(array)
    return array


def variable(
    data: HostScalarTensor,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    replica_grouping: ReplicaGrouping | None = None,
    retrieval_mode: RetrievalMode | None = None,
    log2_scale: int | None = None,
    nan_on_overflow: bool | None = None,
) -> Variable:
    """Return state that lasts from run to run. It starts as `utils.to_numpy` of `data`."""
    array = _initial(data, dtype, downcast, replica_grouping, log2_scale, nan_on_overflow)
    return abele.variable(array, dtype, name, False, replica_grouping, retrieval_mode)


def remote_variable(
    data: HostScalarTensor,
    remote_buffer: RemoteBuffer,
    offset: int = 0,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    replica_grouping: ReplicaGrouping | None = None,
    retrieval_mode: RetrievalMode | None = "one_per_group",
    log2_scale: int | None = None,
    nan_on_overflow: bool | None = None,
) -> Variable:
    """Return the host's handle to a variable that lives in entry `offset` of the buffer."""
    array = _initial(data, dtype, downcast, replica_grouping, log2_scale, nan_on_overflow)
    return abele.remote_variable(
        array, remote_buffer, offset, dtype, name, False, replica_grouping, retrieval_mode
    )


def remote_replica_sharded_variable(
    data: HostScalarTensor,
    remote_buffer: RemoteBuffer,
    offset: int = 0,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    replica_grouping: ReplicaGrouping | None = None,
    retrieval_mode: RetrievalMode | None = "one_per_group",
    log2_scale: int | None = None,
    nan_on_overflow: bool | None = None,
) -> Variable:
    """Return the same as `remote_variable`, but each replica's entry holds one shard."""
    array = _initial(data, dtype, downcast, replica_grouping, log2_scale, nan_on_overflow)
    return abele.remote_replica_sharded_variable(
        array, remote_buffer, offset, dtype, name, False, replica_grouping, retrieval_mode
    )


def replica_sharded_variable(
    data: HostScalarTensor,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    replica_grouping: ReplicaGrouping | None = None,
    shard_over: int | None = None,
    retrieval_mode: RetrievalMode | None = "one_per_group",
    log2_scale: int | None = None,
    nan_on_overflow: bool | None = None,
) -> tuple[Variable, Tensor]:
    """Return the host's handle to a variable, and the shard of it that this replica keeps."""
    array = _initial(data, dtype, downcast, replica_grouping, log2_scale, nan_on_overflow)
    return abele.replica_sharded_variable(
        array, dtype, name, False, replica_grouping, shard_over, retrieval_mode
    )


def constant(
    data: HostScalarTensor,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    log2_scale: int | None = None,
    nan_on_overflow: bool | None = None,
) -> Constant:
    """Return `utils.to_numpy` of `data` as a tensor of the current graph."""
    array = to_numpy(data, dtype, downcast, False, log2_scale, nan_on_overflow)
    return abele.constant(array, dtype, name, downcast=False)
