"""What a loaded export says about its programs, streams and variables."""

from typing import NamedTuple

from abele import dtypes


class ProgramInfo(NamedTuple):
    """The names of a program's streams, and whether running it changes variables."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    writes_variables: bool


class StreamInfo(NamedTuple):
    """The host array of a stream."""

    shape: tuple[int, ...]
    dtype: dtypes.dtype
    is_input: bool


class VariableInfo(NamedTuple):
    """A variable, as it is read and saved."""

    shape: tuple[int, ...]
    dtype: dtypes.dtype
    is_remote: bool
