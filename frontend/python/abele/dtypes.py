"""Element types. The complex ones are only names: no tensor can have them."""

from abele._core.dtypes import *
