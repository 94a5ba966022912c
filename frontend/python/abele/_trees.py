"""Nested lists, tuples and dicts. Anything else in them is a leaf."""

from collections.abc import Callable, Iterable
from typing import Any

from abele._core import Tensor


def leaves(tree: object) -> list[Any]:
    """List the leaves, in order."""
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        return [leaf for child in tree for leaf in leaves(child)]
    return [tree]


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Return a tree of the same form, with what `function` makes of each leaf."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, child) for key, child in tree.items()}
    if isinstance(tree, list | tuple):
        children = [map_leaves(function, child) for child in tree]
        return getattr(tree, "_make", type(tree))(children)
    return function(tree)


def tensors_in(tree: object) -> list[Tensor]:
    """List the leaves that are tensors."""
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def with_tensors(tree: Any, tensors: Iterable[Tensor]) -> Any:
    """Return `tree` with `tensors` in the places of its own."""
    remaining = iter(tensors)
    return map_leaves(lambda leaf: next(remaining) if isinstance(leaf, Tensor) else leaf, tree)
