"""Gives `scan` and `loop_while` their nested carries. The extension knows only flat lists."""

from collections.abc import Callable
from typing import Any, TypeAlias

from abele._core import Tensor, _at_caller
from abele._trees import leaves, tensors_in, with_tensors

_Lists: TypeAlias = tuple[list[Tensor], list[Tensor]]
_Step: TypeAlias = Callable[[list[Tensor], list[Tensor]], _Lists]


def scan(
    scan_lists: Callable[[_Step, list[Tensor], list[Tensor]], _Lists],
    fn: Callable[[Any, Any], Any],
    carry: Any,
    xs: Any,
) -> tuple[Any, Any]:
    """Run `scan_lists` on the tensors of `carry` and `xs`, and nest what it returns."""
    _require_function("scan", fn)
    y = None

    def step(before: list[Tensor], rows: list[Tensor]) -> _Lists:
        nonlocal y
        result = fn(with_tensors(carry, before), with_tensors(xs, rows))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError(_at_caller("scan: the function must return a pair (carry, y)"))
        after, y = result
        return _next_carry("scan", carry, after), _tensors("scan", y)

    last, stacks = scan_lists(step, _tensors("scan", carry), _tensors("scan", xs))
    return with_tensors(carry, last), with_tensors(y, stacks)


def loop_while(
    loop_on_lists: Callable[..., list[Tensor]],
    cond: Callable[[Any], Tensor],
    body: Callable[[Any], Any],
    carry: Any,
) -> Any:
    """Run `loop_on_lists` on the tensors of `carry`, and nest what it returns."""
    op = "loop_while"
    _require_function(op, cond)
    _require_function(op, body)
    last = loop_on_lists(
        lambda values: cond(with_tensors(carry, values)),
        lambda values: _next_carry(op, carry, body(with_tensors(carry, values))),
        _tensors(op, carry),
    )
    return with_tensors(carry, last)


def _require_function(op: str, fn: Any) -> None:
    if not callable(fn):
        raise TypeError(_at_caller(f"{op}: expected a function, not {type(fn).__name__}"))


def _next_carry(op: str, carry: object, returned: object) -> list[Tensor]:
    if _form(returned) != _form(carry):
        raise ValueError(_at_caller(f"{op}: the function returned a carry of another form"))
    return _tensors(op, _ordered_as(carry, returned))


def _tensors(op: str, tree: object) -> list[Tensor]:
    for leaf in leaves(tree):
        if leaf is not None and not isinstance(leaf, Tensor):
            problem = f"expected tensors in lists, tuples and dicts, not {type(leaf).__name__}"
            raise TypeError(_at_caller(f"{op}: {problem}"))
    return tensors_in(tree)


def _ordered_as(like: Any, tree: Any) -> Any:
    """Return `tree`, which has the form of `like`, with its dicts in the same order."""
    if isinstance(like, dict):
        return {key: _ordered_as(branch, tree[key]) for key, branch in like.items()}
    if isinstance(like, list | tuple):
        return list(map(_ordered_as, like, tree))
    return tree


def _form(tree: object) -> object:
    if isinstance(tree, dict):
        return {key: _form(branch) for key, branch in tree.items()}
    if isinstance(tree, list | tuple):
        return [_form(branch) for branch in tree]
    return tree is None
