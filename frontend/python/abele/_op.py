"""What `Graph.ops` lists, and what hooks receive."""

from dataclasses import dataclass

from abele._core import Tensor


@dataclass(frozen=True)
class Op:
    """One op of a graph. A gradient graph lists the primitives that it was built from."""

    __module__ = "abele"

    kind: str
    """The name of the function that made it, such as "matmul"."""
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
