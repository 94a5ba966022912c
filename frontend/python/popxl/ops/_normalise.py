"""The normalisations that span more axes in PopXL than in Abele."""

import math
from typing import SupportsIndex

from abele import Tensor, ops
from abele._core import _at_caller
from popxl.ops.utils import handle_negative_axis


def softmax(t: Tensor, axis: int) -> Tensor:
    """Normalise jointly over all axes from `axis` on."""
    if not isinstance(t, Tensor) or not isinstance(axis, SupportsIndex):
        given = f"{type(t).__name__} and {type(axis).__name__}"
        raise TypeError(_at_caller(f"softmax: expected a Tensor and an axis, not {given}"))
    first = handle_negative_axis(t, axis)
    # Abele's op also refuses an axis that is out of range.
    if not 0 <= first < t.rank - 1 or t.nelms == 0:
        return ops.softmax(t, axis)
    rows = t.reshape((*t.shape[:first], math.prod(t.shape[first:])))
    return ops.softmax(rows).reshape(t.shape)


def layer_norm(t: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """Normalise over all axes but the first, then scale and shift along the second."""
    return ops.group_norm(t, weight, bias, 1, eps)
