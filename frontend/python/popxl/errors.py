"""PopXL's own exceptions."""

from abele._core import UndefinedValue

__all__ = ["UndefinedValue"]
