"""The manual's reference lists every public op, with its very parameters."""

import ast
import re
from pathlib import Path

from public_ops import PUBLIC_OPS, parameters_of

REFERENCE = Path(__file__).parents[2] / "docs/ops.md"


def normalised(parameters):
    """pybind11 has no names for starred parameters, and spells some defaults at length."""
    if parameters.vararg:
        parameters.vararg.arg = "args"
    return re.sub(r"\w+\.dtypes\.", "", ast.unparse(parameters)).replace("1e309", "inf")


def test_the_reference_is_current():
    rows = re.findall(r"^\| ((?:`\w+` )+)\| `(.*?)` \|", REFERENCE.read_text(), re.MULTILINE)
    listed = [
        (name.strip("`"), normalised(ast.parse(f"def f({parameters}): ...").body[0].args))
        for names, parameters in rows
        for name in names.split()
    ]
    actual = [(name, normalised(parameters_of(op))) for name, op in PUBLIC_OPS.items()]
    assert sorted(listed) == sorted(actual)
