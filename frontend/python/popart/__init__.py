"""The few names of PopART that PopXL programs use."""

import enum
import logging

import abele

__all__ = [
    "DataType",
    "VirtualGraphMode",
    "getLogger",
    "popart_exception",
    "poplar_application_runtime_error",
    "versionString",
]

popart_exception = abele.CoreError
poplar_application_runtime_error = abele.ScaleError


class DataType(enum.Enum):
    """PopART's names for the element types."""

    BOOL = abele.bool
    INT8 = abele.int8
    INT16 = abele.int16
    INT32 = abele.int32
    INT64 = abele.int64
    UINT8 = abele.uint8
    UINT16 = abele.uint16
    UINT32 = abele.uint32
    UINT64 = abele.uint64
    FLOAT8_143 = abele.float8_143
    FLOAT8_152 = abele.float8_152
    FLOAT16 = abele.float16
    BFLOAT16 = abele.bfloat16
    FLOAT = abele.float32
    DOUBLE = abele.float64
    COMPLEX64 = abele.complex64
    COMPLEX128 = abele.complex128


class VirtualGraphMode(enum.Enum):
    """How PopART spreads a graph over IPUs. It has no effect."""

    Off = enum.auto()
    Manual = enum.auto()
    Auto = enum.auto()


class _Logger(logging.Logger):
    """Knows PopART's levels too."""

    def setLevel(self, level: int | str) -> None:
        own_levels: dict[int | str, int] = {
            "TRACE": logging.DEBUG,
            "ERR": logging.ERROR,
            "OFF": logging.CRITICAL + 1,
        }
        level = level.upper() if isinstance(level, str) else level
        super().setLevel(own_levels.get(level, level))


def getLogger(name: str = "all") -> logging.Logger:
    """Return a logger whose level can be set. Abele writes nothing to it."""
    return _Logger(name)


def versionString() -> str:
    """Return Abele's version."""
    return abele.__version__
