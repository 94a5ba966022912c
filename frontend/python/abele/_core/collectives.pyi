from collections.abc import Iterable
from typing import SupportsIndex

from abele._core import ReplicaGrouping, Tensor

def replicated_all_reduce(
    t: Tensor, op: str = "add", group: ReplicaGrouping | None = None
) -> Tensor: ...
def replicated_all_reduce_(
    t: Tensor, op: str = "add", group: ReplicaGrouping | None = None
) -> Tensor: ...
def replicated_reduce_scatter(
    t: Tensor,
    op: str = "add",
    group: ReplicaGrouping | None = None,
    configure_output_for_replicated_tensor_sharding: bool = False,
) -> Tensor: ...
def replica_sharded_slice(t: Tensor, group: ReplicaGrouping | None = None) -> Tensor: ...
def replicated_slice(
    t: Tensor, axis: SupportsIndex = 0, group: ReplicaGrouping | None = None
) -> Tensor: ...
def replicated_all_gather(
    t: Tensor,
    axis: SupportsIndex = 0,
    group: ReplicaGrouping | None = None,
    output_shape: str = "auto",
) -> Tensor: ...
def broadcast(
    t: Tensor, root: SupportsIndex = 0, group: ReplicaGrouping | None = None
) -> Tensor: ...
def all_to_all(
    t: Tensor,
    split_axis: SupportsIndex = 0,
    concat_axis: SupportsIndex = 0,
    group: ReplicaGrouping | None = None,
) -> Tensor: ...
def permute(
    t: Tensor,
    pairs: Iterable[tuple[SupportsIndex, SupportsIndex]],
    group: ReplicaGrouping | None = None,
) -> Tensor: ...
def barrier(group: ReplicaGrouping | None = None) -> None: ...
def all_reduce(ts: Iterable[Tensor], *, op: str = "add") -> list[Tensor]: ...
def all_reduce_identical_inputs(ts: Iterable[Tensor], *, op: str = "add") -> list[Tensor]: ...
def all_reduce_identical_grad_inputs(ts: Iterable[Tensor], *, op: str = "add") -> list[Tensor]: ...
