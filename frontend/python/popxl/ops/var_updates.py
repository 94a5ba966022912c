"""The pieces of optimizers."""

import abele
from abele import Tensor, TensorLike
from abele.ops.var_updates import *


def sparse_accumulate_(  # type: ignore[no-redef]
    t: Tensor,
    X: Tensor,
    indices: Tensor,
    axis: int = 0,
    f: TensorLike | None = None,
    W: Tensor | None = None,  # noqa: ARG001
) -> Tensor:
    """See `abele.ops.var_updates.sparse_accumulate_`. `W` is a hint for the layout."""
    return abele.ops.var_updates.sparse_accumulate_(t, X, indices, axis, f)
