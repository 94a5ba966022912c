"""Gives `ops.scan` its nested arguments and results. The extension knows only flat lists."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from abele._core import Tensor, _at_caller

_Lists: TypeAlias = tuple[list[Tensor], list[Tensor]]
_Step: TypeAlias = Callable[[list[Tensor], list[Tensor]], _Lists]


def scan(
    scan_lists: Callable[[_Step, list[Tensor], list[Tensor]], _Lists],
    fn: Callable[[Any, Any], Any],
    carry: Any,
    xs: Any,
) -> tuple[Any, Any]:
    """Run `scan_lists` on the tensors of `carry` and `xs`, and nest what it returns."""
    if not callable(fn):
        raise TypeError(_at_caller(f"scan: expected a function, not {type(fn).__name__}"))
    y = None

    def step(before: list[Tensor], rows: list[Tensor]) -> _Lists:
        nonlocal y
        result = fn(_nest(carry, iter(before)), _nest(xs, iter(rows)))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError(_at_caller("scan: the function must return a pair (carry, y)"))
        after, y = result
        if _form(after) != _form(carry):
            raise ValueError(_at_caller("scan: the function returned a carry of another form"))
        return _tensors(after), _tensors(y)

    last, stacks = scan_lists(step, _tensors(carry), _tensors(xs))
    return _nest(carry, iter(last)), _nest(y, iter(stacks))


def _keys(tree: dict[Any, Any]) -> list[Any]:
    return sorted(tree, key=repr)


def _tensors(tree: object) -> list[Tensor]:
    if tree is None:
        return []
    if isinstance(tree, Tensor):
        return [tree]
    if isinstance(tree, dict):
        return _tensors([tree[key] for key in _keys(tree)])
    if isinstance(tree, list | tuple):
        return [tensor for branch in tree for tensor in _tensors(branch)]
    problem = f"expected tensors in lists, tuples and dicts, not {type(tree).__name__}"
    raise TypeError(_at_caller(f"scan: {problem}"))


def _form(tree: object) -> object:
    if isinstance(tree, dict):
        return {key: _form(branch) for key, branch in tree.items()}
    if isinstance(tree, list | tuple):
        return [_form(branch) for branch in tree]
    return tree is None


def _nest(like: object, tensors: Iterator[Tensor]) -> Any:
    if isinstance(like, dict):
        nested = {key: _nest(like[key], tensors) for key in _keys(like)}
        return {key: nested[key] for key in like}
    if isinstance(like, list | tuple):
        return getattr(like, "_make", type(like))(_nest(branch, tensors) for branch in like)
    return None if like is None else next(tensors)
