"""How `Ir.create_graph` turns a function's arguments and results into inputs and outputs."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ForwardRef, TypeAlias, get_args

from abele._core import Graph, Ir, Tensor, _at_caller, _discard, graph_input, graph_output
from abele._spec import TensorSpec

_BY_REFERENCE = object()
_ABSENT = object()

TensorByRef: TypeAlias = Annotated[Tensor, _BY_REFERENCE]
"""As the annotation of a parameter of a traced function: writes reach the caller's tensor."""


class Module:
    """A graph-building function with state, such as the inputs that it declared."""

    __module__ = "abele"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Append the module's ops to the current graph."""
        return self.build(*args, **kwargs)

    def build(self, /, *args: Any, **kwargs: Any) -> Any:
        """Create the ops. Each subclass defines this, with the parameters that it needs."""
        raise NotImplementedError(f"{type(self).__qualname__} does not define build")


def create_graph(ir: Ir, fn: object, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Graph:
    """Trace `fn(*args, **kwargs)` into a new subgraph of `ir`."""
    name, function = _name_and_function(fn)
    signature = inspect.signature(function)
    try:
        call = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise ValueError(
            _at_caller(f"create_graph: arguments do not fit {name}: {error}")
        ) from None
    for parameter in signature.parameters.values():
        if parameter.default is not parameter.empty and parameter.default is not _ABSENT:
            call.arguments.setdefault(parameter.name, parameter.default)

    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    graph = ir.create_empty_graph(name)
    try:
        with graph:
            for parameter in signature.parameters.values():
                if (key := parameter.name) in call.arguments:
                    call.arguments[key] = _declare_inputs(parameter, call.arguments[key], namespace)
            _declare_outputs(name, function(*call.args, **call.kwargs))
    except BaseException:
        _discard(graph)
        raise
    return graph


def _name_and_function(fn: object) -> tuple[str, Callable[..., object]]:
    if isinstance(fn, Module):
        qualified_name, function = type(fn).__qualname__, fn.build
    elif inspect.isfunction(fn) or inspect.ismethod(fn):
        qualified_name, function = fn.__qualname__, fn
    elif inspect.isbuiltin(fn) and (fn.__module__ or "").startswith("abele."):
        qualified_name, function = fn.__name__, _as_python_function(fn)
    else:
        problem = f"expected a Python function or a Module, not {type(fn).__name__}"
        raise TypeError(_at_caller(f"create_graph: {problem}"))
    return qualified_name.replace(".<locals>", ""), function


def _as_python_function(op: Callable[..., object]) -> Callable[..., object]:
    """Wrap one of the extension's functions, which has a signature only in its docstring."""
    declaration = ast.parse(f"def {(op.__doc__ or '').splitlines()[0]}: ...").body[0]
    assert isinstance(declaration, ast.FunctionDef)
    spec, kinds = declaration.args, inspect.Parameter
    # The op supplies its own defaults, so it is given only what the caller gave.
    parameters = [kinds(p.arg, kinds.POSITIONAL_OR_KEYWORD, default=_ABSENT) for p in spec.args]
    parameters += [kinds(p.arg, kinds.VAR_POSITIONAL) for p in [spec.vararg] if p]
    parameters += [kinds(p.arg, kinds.KEYWORD_ONLY, default=_ABSENT) for p in spec.kwonlyargs]

    def call(*args: object, **kwargs: object) -> object:
        return op(*args, **kwargs)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def _declare_inputs(parameter: inspect.Parameter, argument: Any, namespace: dict[str, Any]) -> Any:
    """Return `argument` with a new input in place of each Tensor and TensorSpec."""

    def declare(like: Tensor | TensorSpec, name: str) -> Tensor:
        by_ref = _mentions_by_ref(parameter.annotation, namespace)
        return graph_input(like.shape, like.dtype, name, by_ref, like.meta_shape)

    if isinstance(argument, Tensor | TensorSpec):
        return declare(argument, parameter.name)
    if parameter.kind is parameter.VAR_KEYWORD and _are_inputs(parameter, argument.values()):
        return {key: declare(like, key) for key, like in argument.items()}
    if isinstance(argument, list | tuple) and _are_inputs(parameter, argument):
        return [declare(like, f"{parameter.name}_{i}") for i, like in enumerate(argument)]
    return argument


def _are_inputs(parameter: inspect.Parameter, values: Iterable[object]) -> bool:
    verdicts = {isinstance(value, Tensor | TensorSpec) for value in values}
    if len(verdicts) > 1:
        problem = f"argument {parameter.name!r} mixes tensors with other values"
        raise TypeError(_at_caller(f"create_graph: {problem}"))
    return True in verdicts


def _mentions_by_ref(annotation: object, namespace: dict[str, Any]) -> bool:
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        # Each name is looked up alone, because others may exist only for type checkers.
        names = re.findall(r"\w+", annotation)
        aliases = (namespace.get(name) for name in names)
        return "TensorByRef" in names or any(
            _mentions_by_ref(alias, {}) for alias in aliases if get_args(alias)
        )
    return annotation is _BY_REFERENCE or any(
        _mentions_by_ref(argument, namespace) for argument in get_args(annotation)
    )


def _declare_outputs(name: str, result: object) -> None:
    if result is None:
        return
    for output in result if isinstance(result, Iterable) else [result]:
        if not isinstance(output, Tensor):
            problem = f"{name} must return nothing or tensors, not {type(output).__name__}"
            raise ValueError(_at_caller(f"create_graph: {problem}"))
        graph_output(output)
