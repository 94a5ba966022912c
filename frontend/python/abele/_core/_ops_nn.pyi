from collections.abc import Sequence

from abele._core import Tensor, dtypes
from abele._types import Integers

def matmul(lhs: Tensor, rhs: Tensor, output_type: dtypes.dtype | None = None) -> Tensor: ...
def conv(
    t: Tensor,
    weight: Tensor,
    stride: Integers = (1, 1),
    padding: Integers = (0, 0, 0, 0),
    dilation: Integers = (1, 1),
    groups: int = 1,
    pad_type: str = "not_set",
) -> Tensor: ...
def conv_transpose(
    t: Tensor,
    weight: Tensor,
    stride: Integers = (1, 1),
    padding: Integers = (0, 0, 0, 0),
    dilation: Integers = (1, 1),
    groups: int = 1,
    pad_type: str = "not_set",
    output_padding: Integers = (),
    output_shape: Integers = (),
) -> Tensor: ...
def average_pool(
    t: Tensor,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Integers | None = None,
    out_pads: Integers | None = None,
    dilation: Integers | None = None,
    in_dilations: Integers | None = None,
    auto_pad: str = "not_set",
    ceil_mode: bool = False,
) -> Tensor: ...
def max_pool(
    t: Tensor,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Integers | None = None,
    out_pads: Integers | None = None,
    dilation: Integers | None = None,
    in_dilations: Integers | None = None,
    auto_pad: str = "not_set",
    ceil_mode: bool = False,
    storage_order: str = "row",
) -> Tensor: ...
def interpolate(
    t: Tensor,
    scale_factor: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    coordinate_transformation_mode: str = "half_pixel",
) -> Tensor: ...
def roi_align(
    t: Tensor,
    rois: Tensor,
    batch_index: Tensor,
    output_size: Integers,
    spatial_scale: float,
    sampling_ratio: int,
) -> Tensor: ...
def group_norm(
    t: Tensor, weight: Tensor, bias: Tensor, num_groups: int, eps: float = 1e-5
) -> Tensor: ...
def layer_norm(t: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor: ...
def rms_norm(t: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor: ...
def batch_norm_inference(
    t: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    var: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
) -> Tensor: ...
def batch_norm(
    t: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    var: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
) -> tuple[Tensor, Tensor, Tensor]: ...
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor: ...
def rope(
    t: Tensor, positions: Tensor | None = None, base: float = 10000.0, interleaved: bool = False
) -> Tensor: ...
def dropout(t: Tensor, seed_tensor: Tensor, p: float) -> Tensor: ...
def shaped_dropout(t: Tensor, seed_tensor: Tensor, shape: Integers, ratio: float) -> Tensor: ...
def random_uniform(
    seed_tensor: Tensor,
    shape: Integers,
    low: float = 0.0,
    high: float = 1.0,
    dtype: dtypes.dtype = ...,
) -> Tensor: ...
def random_normal(
    seed_tensor: Tensor,
    shape: Integers,
    mean: float = 0.0,
    std: float = 1.0,
    dtype: dtypes.dtype = ...,
) -> Tensor: ...
def split_random_seed(seed: Tensor, n: int = 2) -> tuple[Tensor, ...]: ...
def print_tensor(
    t: Tensor,
    title: str | None = None,
    print_self: bool = True,
    print_gradient: bool = False,
    summarise_threshold: int = 1000,
    edge_items: int = 3,
    max_line_width: int = 75,
    digits: int = 8,
    float_format: str = "auto",
    separator: str = " ",
    open_bracket: str = "[",
    close_bracket: str = "]",
) -> Tensor: ...
