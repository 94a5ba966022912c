"""Loops."""

from abele.ops import repeat, repeat_with_info

__all__ = ["repeat", "repeat_with_info"]
