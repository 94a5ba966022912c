"""Layers, and the modules that hold their parameters."""

from abele._core.nn import (
    Link,
    Parameter,
    compute_dtype,
    is_training,
    manual_seed,
    next_seed,
    to_compute_dtype,
)
from abele.nn import init
from abele.nn._containers import ModuleList, Sequential
from abele.nn._conversions import Adapter, adapters_in, add_lora, merge_lora, quantise
from abele.nn._layers import (
    GRU,
    LSTM,
    BatchNorm,
    Conv1d,
    Conv2d,
    Dropout,
    Embedding,
    GroupNorm,
    KeyValueCache,
    LayerNorm,
    Linear,
    MultiheadAttention,
    RMSNorm,
)
from abele.nn._module import LoadReport, Module
from abele.nn._transforms import call_block, mode, value_and_grad

__all__ = [
    "GRU",
    "LSTM",
    "Adapter",
    "BatchNorm",
    "Conv1d",
    "Conv2d",
    "Dropout",
    "Embedding",
    "GroupNorm",
    "KeyValueCache",
    "LayerNorm",
    "Linear",
    "Link",
    "LoadReport",
    "Module",
    "ModuleList",
    "MultiheadAttention",
    "Parameter",
    "RMSNorm",
    "Sequential",
    "adapters_in",
    "add_lora",
    "call_block",
    "compute_dtype",
    "init",
    "is_training",
    "manual_seed",
    "merge_lora",
    "mode",
    "next_seed",
    "quantise",
    "to_compute_dtype",
    "value_and_grad",
]
