"""Functions that build graphs from graphs, and functions from functions."""

from abele._core.transforms import (
    ExpectedConnection,
    ExpectedConnectionType,
    GradGraphInfo,
    autodiff,
)
from abele._function_transforms import custom_gradient, grad, outline, recompute, value_and_grad

__all__ = [
    "ExpectedConnection",
    "ExpectedConnectionType",
    "GradGraphInfo",
    "autodiff",
    "custom_gradient",
    "grad",
    "outline",
    "recompute",
    "value_and_grad",
]
