"""Element types. They are Abele's own objects."""

from abele.dtypes import *

np_dtype_float8_143 = float8_143.as_numpy()
np_dtype_float8_152 = float8_152.as_numpy()
