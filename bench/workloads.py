"""What is timed: each workload's model, weights, data and update, in terms that suit any engine.

To add a workload, describe it here, and give each engine's MODELS its loss function.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
Step = Callable[[Arrays], float]
"""Feeds a batch, runs forward, backward and the update, and reads the loss."""

# Steps cycle through several batches. A model soon learns a single one by heart, and its
# gradients then become subnormal numbers, which are slow.
_BATCH_COUNT = 16
_WEIGHT_DEVIATION = 0.05


@dataclass(frozen=True)
class Sgd:
    rate: float = 1e-3


@dataclass(frozen=True)
class AdamW:
    rate: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    decay: float = 0.01


@dataclass(frozen=True)
class Workload:
    model: str
    """The key, in each engine's MODELS, of a function from weights and a batch to the loss."""
    weights: Arrays
    batches: list[Arrays]
    optimizer: Sgd | AdamW

    def first_batches(self) -> list[Arrays]:
        """Those of the three steps whose losses the engines must agree on."""
        # A step of SGD shows clearly only in the loss of its own batch. AdamW would bring that so
        # near to 0 that little but rounding error is left.
        return self.batches[:1] * 3 if isinstance(self.optimizer, Sgd) else self.batches[:3]


def _mlp(batch: int, hidden: list[int], optimizer: Sgd | AdamW) -> Workload:
    """Weights are a matrix (inputs, outputs) and a bias for each layer. GELU joins the layers."""
    features, classes = 784, 10
    random = np.random.default_rng(0)
    weights: Arrays = [
        random.normal(0, _WEIGHT_DEVIATION, shape).astype(np.float32)
        for inputs, outputs in pairwise([features, *hidden, classes])
        for shape in ((inputs, outputs), (outputs,))
    ]
    batches: list[Arrays] = [
        [
            random.standard_normal((batch, features), np.float32),
            random.integers(classes, size=batch, dtype=np.int32),
        ]
        for _ in range(_BATCH_COUNT)
    ]
    return Workload("mlp", weights, batches, optimizer)


def _mlp_small(batch: int = 8, width: int = 32) -> Workload:
    return _mlp(batch, [width], Sgd())


def _mlp_wide(batch: int = 256, width: int = 1024) -> Workload:
    return _mlp(batch, [width, width], AdamW())


WORKLOADS: dict[str, Callable[..., Workload]] = {"mlp-small": _mlp_small, "mlp-wide": _mlp_wide}
"""Each takes `batch` and `width`, to replace its usual sizes."""
