"""Gives the classes that are shared with Abele the members that only PopXL has."""

from abele import Constant, Tensor, Variable, dtype
from popxl.ops import ipu_copy


def _copy_data_to_ipu(self: Tensor, dst: int, src: int | None = None) -> Tensor:
    """Return a copy on the IPU `dst`."""
    return ipu_copy(self, dst, src)


def _copy_to_ipu(self: Tensor, destination: int, source: int | None = None) -> Tensor:
    """See `ops.ipu_copy`."""
    return ipu_copy(self, destination, source)


for _owner, _name, _member in [
    (Tensor, "copy_to_ipu", _copy_to_ipu),
    (Variable, "copy_to_ipu", _copy_data_to_ipu),
    (Constant, "copy_to_ipu", _copy_data_to_ipu),
    (dtype, "__repr__", lambda self: f"popxl.dtypes.{self.name}"),
]:
    setattr(_owner, _name, _member)
