"""Lists of dtypes for tests to go through."""

from popxl import dtypes


def get_all_int_dtypes(
    include_signed: bool = True, include_unsigned: bool = True
) -> list[dtypes.dtype]:
    """Return the integer dtypes."""
    signed = [dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64]
    unsigned = [dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64]
    return (signed if include_signed else []) + (unsigned if include_unsigned else [])


def get_all_dtypes() -> list[dtypes.dtype]:
    """Return each of PopXL's dtypes but bool."""
    floats = [dtypes.float8_143, dtypes.float8_152, dtypes.float16, dtypes.float32, dtypes.float64]
    return [*get_all_int_dtypes(), *floats, dtypes.complex64, dtypes.complex128]
