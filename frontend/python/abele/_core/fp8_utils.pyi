from typing import Any

from numpy.typing import NDArray

from abele._core import dtypes
from abele._types import HostData

def host_pow2scale_cast_to_fp8(
    src: HostData,
    dtype: dtypes.dtype | None = None,
    log2_scale: int = 0,
    nan_on_overflow: bool = True,
) -> NDArray[Any]: ...
def host_pow2scale_cast_from_fp8(
    src: HostData, dtype: dtypes.dtype | None = None, log2_scale: int = 0
) -> NDArray[Any]: ...
def host_fp8_mse_scale(src: HostData, dtype: dtypes.dtype | None = None) -> tuple[float, int]: ...
def host_fp8_mse_scale_pb(src: HostData, dtype: dtypes.dtype | None = None) -> int: ...
