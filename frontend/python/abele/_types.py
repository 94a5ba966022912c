"""Type aliases for annotations."""

from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from abele._core import Tensor
from abele._core.nn import Parameter


class SupportsDLPack(Protocol):
    """An array of any library that can share its memory."""

    def __dlpack__(self, /) -> object: ...


Array: TypeAlias = npt.NDArray[Any]
SharedArray: TypeAlias = Array | SupportsDLPack
HostData: TypeAlias = float | np.generic | SharedArray | Sequence[Any]
TensorLike: TypeAlias = Tensor | Parameter | HostData
Integers: TypeAlias = Iterable[SupportsIndex]
Subscript: TypeAlias = (
    SupportsIndex | slice | EllipsisType | Tensor | SharedArray | Sequence[Any] | None
)
Key: TypeAlias = Subscript | tuple[Subscript, ...]
KernelAttribute: TypeAlias = float | np.generic | Array | Sequence[float] | str | bytes
RetrievalMode: TypeAlias = Literal["one_per_group", "all_replicas"]
