"""Graph-building functions with state."""

from abele import Module

__all__ = ["Module"]
