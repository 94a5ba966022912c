"""Graphs."""

from abele import Graph

__all__ = ["Graph"]
