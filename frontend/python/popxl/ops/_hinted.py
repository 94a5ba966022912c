"""Ops whose PopXL forms take hints, which are checked and dropped."""

from abele import Tensor, dtypes, ops
from popxl.ops._hints import check_choice, check_memory_proportion


def matmul(
    lhs: Tensor,
    rhs: Tensor,
    available_memory_proportion: float | None = None,
    output_type: dtypes.dtype | None = None,
    partials_type: dtypes.dtype | None = None,
) -> Tensor:
    """See `abele.ops.matmul`. Sums are kept in float32 or better, whatever `partials_type` is."""
    check_memory_proportion("matmul", available_memory_proportion)
    check_choice("matmul", "partials_type", partials_type, (None, dtypes.float16, dtypes.float32))
    return ops.matmul(lhs, rhs, output_type=output_type)


def matmul_pow2scaled(
    lhs: Tensor, rhs: Tensor, log2_scale: Tensor, available_memory_proportion: float | None = None
) -> Tensor:
    """See `abele.ops.matmul_pow2scaled`."""
    # A fault in the operands is reported before one in the hint.
    result = ops.matmul_pow2scaled(lhs, rhs, log2_scale)
    check_memory_proportion("matmul_pow2scaled", available_memory_proportion)
    return result


def topk(
    t: Tensor,
    k: int,
    axis: int,
    largest: bool,
    sorted: bool,
    available_memory_proportion: float | None = None,
) -> tuple[Tensor, Tensor]:
    """See `abele.ops.topk`."""
    check_memory_proportion("topk", available_memory_proportion)
    return ops.topk(t, k, axis, largest, sorted)


def gather(
    t: Tensor,
    indices: Tensor,
    axis: int = 0,
    available_memory_proportion: float | None = None,
    zero_OOR: bool = False,
) -> Tensor:
    """See `abele.ops.gather`."""
    check_memory_proportion("gather", available_memory_proportion)
    return ops.gather(t, indices, axis, zero_OOR=zero_OOR)


def tied_gather(
    t: Tensor,
    indices: Tensor,
    axis: int = 0,
    available_memory_proportion: float | None = None,
    zero_OOR: bool = False,
) -> Tensor:
    """See `abele.ops.tied_gather`."""
    check_memory_proportion("tied_gather", available_memory_proportion)
    return ops.tied_gather(t, indices, axis, zero_OOR=zero_OOR)


def groupedgather(
    t: Tensor,
    indices: Tensor,
    axis: int = 0,
    group_size: int = 1,
    available_memory_proportion: float | None = None,
    zero_OOR: bool = False,
) -> Tensor:
    """See `abele.ops.groupedgather`."""
    check_memory_proportion("groupedgather", available_memory_proportion)
    return ops.groupedgather(t, indices, axis, group_size, zero_OOR=zero_OOR)


def scatter(
    t: Tensor,
    indices: Tensor,
    values: Tensor,
    axis: int = 0,
    available_memory_proportion: float | None = None,
) -> Tensor:
    """See `abele.ops.scatter`."""
    check_memory_proportion("scatter", available_memory_proportion)
    return ops.scatter(t, indices, values, axis)


def scatter_reduce(
    data: Tensor,
    indices: Tensor,
    reduction: str,
    initial_values: Tensor | None = None,
    axis: int = 0,
    axis_size: int | None = None,
    enable_index_broadcast: bool = True,
    available_memory_proportion: float | None = None,
) -> Tensor:
    """See `abele.ops.scatter_reduce`."""
    check_memory_proportion("scatter_reduce", available_memory_proportion)
    return ops.scatter_reduce(
        data, indices, reduction, initial_values, axis, axis_size, enable_index_broadcast
    )
