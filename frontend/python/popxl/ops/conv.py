"""Convolutions, with PopXL's hints. The hints are checked after the operands, and dropped."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from abele import Tensor, ops
from abele._types import Integers
from popxl.ops._hints import check_conv_hints

PadType: TypeAlias = Literal["not_set", "same_upper", "same_lower", "valid"]


def conv(
    t: Tensor,
    weight: Tensor,
    stride: Integers = (1, 1),
    padding: Integers = (0, 0, 0, 0),
    dilation: Integers = (1, 1),
    groups: int = 1,
    pad_type: PadType = "not_set",
    available_memory_proportions: Iterable[float] | None = None,
    partials_types: Iterable[str] | None = None,
    enable_conv_dithering: Iterable[int] | None = None,
) -> Tensor:
    """See `abele.ops.conv`."""
    result = ops.conv(t, weight, stride, padding, dilation, groups, pad_type)
    check_conv_hints("conv", available_memory_proportions, partials_types, enable_conv_dithering)
    return result


def conv_transpose(
    t: Tensor,
    weight: Tensor,
    stride: Integers = (1, 1),
    padding: Integers = (0, 0, 0, 0),
    dilation: Integers = (1, 1),
    groups: int = 1,
    pad_type: PadType = "not_set",
    output_padding: Integers = (),
    output_shape: Integers = (),
    available_memory_proportions: Iterable[float] | None = None,
    partials_types: Iterable[str] | None = None,
    enable_conv_dithering: Iterable[int] | None = None,
) -> Tensor:
    """See `abele.ops.conv_transpose`."""
    result = ops.conv_transpose(
        t, weight, stride, padding, dilation, groups, pad_type, output_padding, output_shape
    )
    check_conv_hints(
        "conv_transpose", available_memory_proportions, partials_types, enable_conv_dithering
    )
    return result


def conv_pow2scaled(
    t: Tensor,
    weight: Tensor,
    log2_scale: Tensor,
    stride: Integers = (1, 1),
    padding: Integers = (0, 0, 0, 0),
    dilation: Integers = (1, 1),
    groups: int = 1,
    pad_type: PadType = "not_set",
    available_memory_proportions: Iterable[float] | None = None,
    enable_conv_dithering: Iterable[int] | None = None,
) -> Tensor:
    """See `abele.ops.conv_pow2scaled`."""
    result = ops.conv_pow2scaled(t, weight, log2_scale, stride, padding, dilation, groups, pad_type)
    check_conv_hints("conv_pow2scaled", available_memory_proportions, None, enable_conv_dithering)
    return result


def conv_transpose_pow2scaled(
    t: Tensor,
    weight: Tensor,
    log2_scale: Tensor,
    stride: Integers = (1, 1),
    padding: Integers = (0, 0, 0, 0),
    dilation: Integers = (1, 1),
    groups: int = 1,
    pad_type: PadType = "not_set",
    output_padding: Integers = (),
    output_shape: Integers = (),
    available_memory_proportions: Iterable[float] | None = None,
    enable_conv_dithering: Iterable[int] | None = None,
) -> Tensor:
    """See `abele.ops.conv_transpose_pow2scaled`."""
    result = ops.conv_transpose_pow2scaled(
        t,
        weight,
        log2_scale,
        stride,
        padding,
        dilation,
        groups,
        pad_type,
        output_padding,
        output_shape,
    )
    check_conv_hints(
        "conv_transpose_pow2scaled", available_memory_proportions, None, enable_conv_dithering
    )
    return result
