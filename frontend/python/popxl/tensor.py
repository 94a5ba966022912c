"""Tensors, and the functions that make them from host data."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

import abele
from abele import (
    Constant,
    Tensor,
    TensorByRef,
    TensorLike,
    TensorSpec,
    Variable,
    dtypes,
    graph_input,
    graph_output,
)
from abele._core import _at_caller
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
    "variable",
]

ScalarType: TypeAlias = int | float | bool
HostTensor: TypeAlias = abele.HostData
HostScalarTensor: TypeAlias = ScalarType | HostTensor

# PyTorch's tensors are iterable, so it need not be imported to name them.
host_tensor_types = (np.ndarray, Iterable)


def variable(
    data: HostScalarTensor,
    dtype: dtypes.dtype | None = None,
    name: str | None = None,
    downcast: bool = True,
    replica_grouping: None = None,
    retrieval_mode: str | None = None,
    log2_scale: int | None = None,
    nan_on_overflow: bool | None = None,
) -> Variable:
    """Return state that lasts from run to run. It starts as `utils.to_numpy` of `data`."""
    if retrieval_mode not in (None, "one_per_group", "all_replicas"):
        raise ValueError(_at_caller(f"variable: unknown retrieval_mode {retrieval_mode!r}"))
    if replica_grouping is not None or retrieval_mode == "all_replicas":
        raise NotImplementedError(_at_caller("variable: only one replica is supported so far"))
    array = to_numpy(data, dtype, downcast, False, log2_scale, nan_on_overflow)
    return abele.variable(array, dtype, name, downcast=False)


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
