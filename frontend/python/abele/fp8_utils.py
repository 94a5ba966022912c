"""Float8 data on the host. A dtype that is missing or does not suit is a RuntimeError."""

from abele._core.fp8_utils import *
