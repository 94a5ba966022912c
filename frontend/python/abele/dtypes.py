"""Element types. Tensors may be bool, any integer type or float32; host data may be any of them."""

from abele._core.dtypes import *
