"""The package's documentation and stubs agree with the extension."""

import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import abele

PACKAGE = Path(abele.__file__).parent
STUBS = sorted((PACKAGE / "_core").glob("*.pyi"))


def module_of(stub):
    return importlib.import_module(f"abele._core.{stub.stem}".removesuffix(".__init__"))


def stub_functions(node, owner):
    """Each function in a stub, with the object that it describes."""
    for child in node.body:
        if isinstance(child, ast.ClassDef):
            yield from stub_functions(child, getattr(owner, child.name))
        elif isinstance(child, ast.FunctionDef) and not child.decorator_list:
            yield child, getattr(owner, child.name)


def value_of(default):
    """A literal's value, or the name of a dtype."""
    return default.attr if isinstance(default, ast.Attribute) else ast.literal_eval(default)


def parameters(function):
    """The named parameters and their defaults, in order."""
    spec = function.args
    defaults = [None] * (len(spec.args) - len(spec.defaults)) + spec.defaults + spec.kw_defaults
    return [
        (parameter.arg, default and value_of(default))
        for parameter, default in zip(spec.args + spec.kwonlyargs, defaults, strict=True)
    ]


@pytest.mark.parametrize("stub", STUBS, ids=lambda path: path.name)
def test_stubs_have_the_parameters_of_the_bindings(stub):
    # stubtest cannot check these: pybind11 gives a signature only as a docstring's first line.
    for declared, function in stub_functions(ast.parse(stub.read_text()), module_of(stub)):
        if declared.name == "__init__" or not declared.name.startswith("__"):
            signature = function.__doc__.splitlines()[0]
            assert "::" not in signature
            assert parameters(ast.parse(f"def {signature}: ...").body[0]) == parameters(declared)


def test_stubs_have_the_names_of_the_bindings():
    allowlist = Path(__file__).with_name("stubtest_allowlist.txt")
    command = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "abele",
        "--concise",
        "--allowlist",
        allowlist,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "name",
    [
        "abele",
        "abele.ops",
        "abele.ops.collectives",
        "abele.ops.var_updates",
        "abele.transforms",
        "abele.nn",
        "abele.nn.init",
        "abele.optim",
        "abele.train",
    ],
)
def test_public_functions_and_classes_are_documented(name):
    module = importlib.import_module(name)
    for member_name, member in vars(module).items():
        if member_name not in getattr(module, "__all__", [member_name]):
            continue
        if not member_name.startswith("_") and (
            inspect.isroutine(member) or inspect.isclass(member)
        ):
            assert re.sub(r"^\w+\(.*\) -> .*", "", member.__doc__).strip(), member_name
            for part_name, part in vars(member).items() if inspect.isclass(member) else []:
                assert not isinstance(part, property) or part.__doc__, (member_name, part_name)


def test_the_example_in_the_docstring(capsys):
    exec(inspect.cleandoc(abele.__doc__.partition("`Session`:")[2]), {"abele": abele})
    assert capsys.readouterr().out == "[3. 5.]\n"
