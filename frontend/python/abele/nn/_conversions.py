"""Changes to the layers of a model, where they stand."""

from collections.abc import Sequence
from typing import NamedTuple

from abele import dtypes
from abele._core import nn as native
from abele._core.nn import Parameter
from abele._options import require_instance
from abele.nn._module import Module


class Adapter(NamedTuple):
    """The factors that the Linear at `path` has as "lora_A.weight" and "lora_B.weight"."""

    path: str
    a: Parameter
    b: Parameter
    scale: float


def add_lora(
    model: Module,
    targets: str | Sequence[str],
    r: int = 8,
    alpha: float | None = None,
    *,
    dropout: float = 0.0,
    rslora: bool = False,
    quick: bool = False,
) -> None:
    """Give each Linear whose path matches an adapter, and freeze all of `model` but its adapters.

    The layer then adds `scale * dropout(x) @ A.T @ B.T`. The scale is `alpha / r`, or with `rslora`
    `alpha / sqrt(r)`, and `alpha` is by default `2 * r`. With `quick`, training forms the merged
    weight for one product, unless there is dropout.
    """
    options = {"r": r, "alpha": alpha, "dropout": dropout, "rslora": rslora, "quick": quick}
    native.add_lora(_tree_of("add_lora", model), _listed(targets), options)


def adapters_in(model: Module) -> list[Adapter]:
    """List them, in the order of their layers."""
    return [Adapter(*fields) for fields in native.adapters_in(_tree_of("adapters_in", model))]


def merge_lora(model: Module, device: str = "cpu") -> None:
    """Add each adapter to its weight, in float32 and rounded once, and remove it."""
    native.merge_lora(_tree_of("merge_lora", model), device)


def quantise(
    model: Module,
    targets: str | Sequence[str] = "*",
    dtype: dtypes.dtype = dtypes.float8_e4m3fn,
    device: str = "cpu",
) -> None:
    """Give each Linear and Embedding that matches a frozen float8 weight, with a scale per row."""
    native.quantise(_tree_of("quantise", model), _listed(targets), dtype, device)


def _tree_of(op: str, model: Module) -> native.Tree:
    require_instance(op, "model", model, Module)
    return model._tree


def _listed(patterns: str | Sequence[str]) -> Sequence[str]:
    return [patterns] if isinstance(patterns, str) else patterns
