import builtins
from typing import Any, Final

import numpy as np

class dtype:
    @property
    def name(self) -> str: ...
    @property
    def is_int(self) -> builtins.bool: ...
    @property
    def is_floating_point(self) -> builtins.bool: ...
    @property
    def is_signed(self) -> builtins.bool: ...
    @property
    def is_complex(self) -> builtins.bool: ...
    def as_numpy(self) -> np.dtype[Any]: ...
    def as_torch(self) -> Any: ...
    @staticmethod
    def from_name(name: str) -> dtype: ...
    @staticmethod
    def as_dtype(type_value: object) -> dtype: ...

bool: Final[dtype]
int8: Final[dtype]
int16: Final[dtype]
int32: Final[dtype]
int64: Final[dtype]
uint8: Final[dtype]
uint16: Final[dtype]
uint32: Final[dtype]
uint64: Final[dtype]
float16: Final[dtype]
bfloat16: Final[dtype]
float32: Final[dtype]
float64: Final[dtype]
float8_143: Final[dtype]
float8_152: Final[dtype]
float8_e4m3fn: Final[dtype]
float8_e5m2: Final[dtype]
complex64: Final[dtype]
complex128: Final[dtype]
half: Final[dtype]
float: Final[dtype]
double: Final[dtype]
np_dtype_float8_143: Final[np.dtype[np.void]]
np_dtype_float8_152: Final[np.dtype[np.void]]
