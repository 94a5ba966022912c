"""Finds the public ops and their parameters, for the tests that must cover them all."""

import ast
import inspect

from abele import ops

PUBLIC_OPS = {
    name: function
    for module in (ops, ops.collectives, ops.var_updates)
    for name, function in inspect.getmembers(module, inspect.isroutine)
    if not name.startswith("_")
}


def parameters_of(op):
    """As an `ast.arguments` without annotations."""
    # pybind11 gives a signature only as a docstring's first line.
    parameters = ast.parse(f"def {op.__doc__.splitlines()[0]}: ...").body[0].args
    for node in ast.walk(parameters):
        if isinstance(node, ast.arg):
            node.annotation = None
    return parameters
