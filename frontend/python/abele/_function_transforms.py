"""Transforms of functions of nested tensors. The extension knows only flat lists."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from abele._core import Tensor, _at_caller
from abele._core.transforms import (
    _call_outlined,
    _call_recomputed,
    _call_with_custom_gradient,
    _call_with_gradients,
)
from abele._trees import leaves, tensors_in, with_tensors


def value_and_grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Make a function that returns the result of `fn` and its gradient.

    It is called while building, as in `loss, grads = value_and_grad(fn)(params, x)`. `fn` returns
    a float tensor of one element or, with `has_aux`, a pair of that and anything else. It may use
    tensors of the enclosing graph. The gradient is for the argument at `argnums`, a tensor or
    nested lists, tuples and dicts of them, and has its form. Several `argnums` give a tuple.
    """
    return _differentiated("value_and_grad", fn, argnums, has_aux)


def grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, without the loss: it returns the gradient, or `(gradient, aux)`."""
    both = _differentiated("grad", fn, argnums, has_aux)

    @wraps(fn)
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of


def recompute(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Make the same function, but whose gradient keeps only its inputs, and runs it again."""
    return _through(_call_recomputed, name_of("recompute", fn), fn)


def outline(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Make the same function, in a graph of its own.

    Calls that make the same ops on the same lines are compiled once, whichever tensors they use.
    """
    return _through(_call_outlined, name_of("outline", fn), fn)


def custom_gradient(fn: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Any]:
    """Make the same function, with `backward(gradient, result, *args, **kwargs)` as its gradient.

    `gradient` has the form of `result`. `backward` returns a gradient in the form of the positional
    argument, or a tuple of them for several. None stands for zero. Both functions may use other
    tensors, but no gradient may flow to those that `fn` captures or gets by keyword.
    """
    name = name_of("custom_gradient", fn)
    name_of("custom_gradient", backward)

    @wraps(fn)
    def customised(*args: Any, **kwargs: Any) -> Any:
        trace = Trace(lambda inputs: fn(*with_tensors(args, inputs), **kwargs))

        def flat_backward(
            gradients: list[Tensor], results: list[Tensor], inputs: list[Tensor]
        ) -> list[Tensor | None]:
            returned = backward(
                trace.nest(gradients), trace.nest(results), *with_tensors(args, inputs), **kwargs
            )
            return _gradients_for(args, (returned,) if len(args) == 1 else returned, "args")

        return trace.nest(_call_with_custom_gradient(name, trace, flat_backward, tensors_in(args)))

    return customised


class Trace:
    """A function with a nested result as one with a flat result."""

    def __init__(self, fn: Callable[[list[Tensor]], Any]) -> None:
        self._fn = fn
        self._result: Any = None

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        self._result = self._fn(inputs)
        return tensors_in(self._result)

    def nest(self, tensors: list[Tensor]) -> Any:
        """Give `tensors` the form of the result."""
        return with_tensors(self._result, tensors)


def _through(
    call: Callable[[str, Trace], list[Tensor]], name: str, fn: Callable[..., Any]
) -> Callable[..., Any]:
    @wraps(fn)
    def called(*args: Any, **kwargs: Any) -> Any:
        trace = Trace(lambda _: fn(*args, **kwargs))
        return trace.nest(call(name, trace))

    return called


def _differentiated(
    transform: str, fn: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool
) -> Callable[..., tuple[Any, Any]]:
    name = name_of(transform, fn)
    numbers = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    if not all(type(number) is int for number in numbers):
        problem = f"argnums must be an int or a sequence of them, not {argnums!r}"
        raise TypeError(_at_caller(f"{transform}: {problem}"))

    @wraps(fn)
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        chosen = _choose(transform, numbers, args)

        def loss_of(inputs: list[Tensor]) -> Any:
            arguments = dict(enumerate(args)) | with_tensors(chosen, inputs)
            return checked_value(transform, fn(*arguments.values(), **kwargs), has_aux)

        trace = Trace(loss_of)
        results, flat = _call_with_gradients(transform, name, trace, tensors_in(chosen))
        gradients = tuple(with_tensors(chosen, flat).values())
        return trace.nest(results), gradients if isinstance(argnums, Sequence) else gradients[0]

    return differentiated


def _choose(transform: str, argnums: tuple[int, ...], args: tuple[Any, ...]) -> dict[int, Any]:
    """Return the arguments to differentiate for, by position."""
    chosen = {n % len(args): args[n] for n in argnums if -len(args) <= n < len(args)}
    if len(chosen) != len(argnums):
        problem = f"argnums {list(argnums)} must name different ones of {len(args)} arguments"
        raise ValueError(_at_caller(f"{transform}: {problem} passed by position"))
    for position, argument in chosen.items():
        for leaf in leaves(argument):
            if leaf is not None and not isinstance(leaf, Tensor):
                problem = f"argument {position} must hold tensors, not {type(leaf).__name__}"
                raise TypeError(_at_caller(f"{transform}: {problem}"))
    return chosen


def checked_value(transform: str, value: Any, has_aux: bool) -> Any:
    """Return `value` if it is a loss, or with `has_aux` a pair that starts with one."""
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if has_aux and not (is_pair and isinstance(value[0], Tensor)):
        problem = "with has_aux, the function must return a pair (tensor, aux)"
        raise TypeError(_at_caller(f"{transform}: {problem}"))
    if not has_aux and not isinstance(value, Tensor):
        problem = f"the function must return a tensor, not {type(value).__name__}"
        raise TypeError(_at_caller(f"{transform}: {problem}{'; see has_aux' if is_pair else ''}"))
    return value


def _gradients_for(argument: Any, returned: Any, path: str) -> list[Tensor | None]:
    """Return what `returned` has in the place of each tensor of `argument`."""
    if returned is None or not tensors_in(argument):
        return [None] * len(tensors_in(argument))
    keys: Sequence[Any]
    if isinstance(argument, Tensor):
        if isinstance(returned, Tensor):
            return [returned]
        problem = f"backward must return a tensor or None for {path}, not {type(returned).__name__}"
        raise TypeError(_at_caller(f"custom_gradient: {problem}"))
    if isinstance(argument, dict):
        keys, wanted = list(argument), f"a dict with the keys {list(argument)}"
        fits = isinstance(returned, dict) and returned.keys() == argument.keys()
    else:
        keys, wanted = range(len(argument)), f"{len(argument)} gradients"
        fits = isinstance(returned, list | tuple) and len(returned) == len(argument)
    if not fits:
        raise ValueError(_at_caller(f"custom_gradient: backward must return {wanted} for {path}"))
    return [
        gradient
        for key in keys
        for gradient in _gradients_for(argument[key], returned[key], f"{path}[{key!r}]")
    ]


def name_of(transform: str, fn: Callable[..., Any]) -> str:
    """Return a name for the graph of `fn`."""
    if not callable(fn):
        raise TypeError(_at_caller(f"{transform}: expected a function, not {type(fn).__name__}"))
    if inspect.isfunction(fn) or inspect.ismethod(fn):
        return fn.__qualname__.replace(".<locals>", "")
    return str(getattr(fn, "__name__", type(fn).__name__))


def wraps(fn: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """As `functools.wraps`, but only for Python's own functions: an op has no signature to lend."""
    if inspect.isfunction(fn) or inspect.ismethod(fn):
        return functools.wraps(fn)
    return lambda wrapper: wrapper
