"""Element types. They are Abele's own objects."""

from abele.dtypes import *
