"""Puts pybind11's complaint about arguments into the form of the library's other errors."""

import re

from abele._core import _at_caller

_COMPLAINT = re.compile(
    r"(\w+)?\(\): incompatible \w+ arguments\..*\n +1\. [\w.]*(\(.*?\))(?: ->|$)", re.MULTILINE
)
_SHORTER = {
    r"(typing\.SupportsInt \| )?typing\.SupportsIndex|typing\.SupportsInt": "int",
    r"typing\.SupportsFloat( \| int)?": "float",
    r"\b(?:[a-z_]+\.)+(?=[A-Za-z])": "",
}


def reword(error: TypeError | ValueError, function: str, given: str) -> str | None:
    """Return a message for arguments of the types `given`, or None if `error` is another's."""
    # What converts an argument to an operand does not know whose it is.
    if str(error).startswith("operand: "):
        return function + str(error).removeprefix("operand")
    complaint = _COMPLAINT.match(str(error))
    if complaint is None:
        return None
    name, parameters = complaint.groups()
    for pattern, replacement in _SHORTER.items():
        parameters = re.sub(pattern, replacement, parameters)
    return _at_caller(f"{name or 'assignment'}: expected {parameters}, got {given}")
