"""Ways to call modules."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from abele._core import Tensor
from abele._core import nn as native
from abele._core.nn import Parameter
from abele._function_transforms import Trace, checked_value, name_of
from abele.dtypes import dtype


@dataclass(frozen=True)
class mode:  # noqa: N801
    """Says how the layers that this thread calls inside a `with` block build their ops.

    In training, dropout drops, with seeds that it derives from `seed`, and batch norms use and keep
    the statistics of the batch. Products are in `compute_dtype`. An optimizer sets all this itself.
    What is left out stays as it is.
    """

    training: bool | None = None
    seed: Tensor | None = None
    compute_dtype: dtype | None = None

    def __enter__(self) -> None:
        native.enter_mode(self.training, self.seed, self.compute_dtype)

    def __exit__(self, *args: object) -> None:
        native.exit_mode()


def call_block(block: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `block` in a graph of its own, which blocks that make the same ops share."""
    trace = Trace(lambda _: block(*args, **kwargs))
    return trace.nest(native.call_block(name_of("call_block", block), trace))


def value_and_grad(
    fn: Callable[..., Any], parameters: Mapping[str, Parameter], has_aux: bool = False
) -> Callable[..., tuple[Any, dict[str, Tensor]]]:
    """As `abele.value_and_grad`, for parameters that `fn` reaches through its modules."""

    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, dict[str, Tensor]]:
        trace = Trace(lambda _: checked_value("value_and_grad", fn(*args, **kwargs), has_aux))
        results, gradients = native.differentiate(trace, list(parameters.values()))
        return trace.nest(results), dict(zip(parameters, gradients, strict=True))

    return differentiated
