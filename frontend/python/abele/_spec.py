"""The type of a tensor, without the tensor."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

from abele import dtypes
from abele._core import _at_caller
from abele._types import Integers


class TensorSpec(Mapping[str, Any]):
    """A shape and a dtype. As a mapping it fills keyword arguments: `graph_input(**t.spec)`."""

    __module__ = "abele"

    def __init__(self, shape: Integers, dtype: dtypes.dtype, meta_shape: Integers = ()) -> None:
        if not isinstance(dtype, dtypes.dtype):
            raise TypeError(_at_caller(f"TensorSpec: expected an abele dtype, not {dtype!r}"))
        self._shape = tuple(map(operator.index, shape))
        self._dtype = dtype
        self._meta_shape = tuple(map(operator.index, meta_shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._shape

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return self._dtype

    @property
    def meta_shape(self) -> tuple[int, ...]:
        """The shape of the whole, for a shard, and otherwise `()`."""
        return self._meta_shape

    def to_dict(self) -> dict[str, Any]:
        """Return the shape, the dtype and the meta shape by name."""
        return {"shape": self.shape, "dtype": self.dtype, "meta_shape": self.meta_shape}

    def to_tuple(self) -> tuple[tuple[int, ...], dtypes.dtype, tuple[int, ...]]:
        """Return the shape, the dtype and the meta shape."""
        return self.shape, self.dtype, self.meta_shape

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __len__(self) -> int:
        return len(self.to_tuple())

    def __hash__(self) -> int:
        return hash(self.to_tuple())

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype}, meta_shape={self.meta_shape})"
