import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, overload

from abele._core import Graph, Tensor
from abele._core.ops import CallSiteInfo

class ExpectedConnectionType(enum.Enum):
    Fwd = 0
    FwdGrad = 1

class ExpectedConnection:
    def __init__(self, connection_type: ExpectedConnectionType, fwd_tensor: Tensor) -> None: ...
    @property
    def connection_type(self) -> ExpectedConnectionType: ...
    @property
    def fwd_tensor(self) -> Tensor: ...

class GradGraphInfo:
    def __init__(
        self,
        graph: Graph,
        forward_graph: Graph,
        expected_inputs: Sequence[ExpectedConnection],
        expected_outputs: Sequence[ExpectedConnection],
    ) -> None: ...
    @property
    def graph(self) -> Graph: ...
    @property
    def forward_graph(self) -> Graph: ...
    @property
    def expected_inputs(self) -> tuple[ExpectedConnection, ...]: ...
    @property
    def expected_outputs(self) -> tuple[ExpectedConnection, ...]: ...
    @property
    def inputs(self) -> tuple[Tensor, ...]: ...
    @property
    def outputs(self) -> tuple[Tensor, ...]: ...
    def inputs_dict(self, fwd_call_info: CallSiteInfo) -> dict[Tensor, Tensor]: ...
    def fwd_graph_ins_to_grad_parent_outs(
        self, grad_call_info: CallSiteInfo
    ) -> dict[Tensor, Tensor]: ...
    def fwd_parent_ins_to_grad_parent_outs(
        self, fwd_call_info: CallSiteInfo, grad_call_info: CallSiteInfo
    ) -> dict[Tensor, Tensor]: ...

@overload
def autodiff(
    graph: Graph,
    grads_provided: Iterable[Tensor] | None = None,
    grads_required: Iterable[Tensor] | None = None,
    called_graphs_grad_info: Mapping[Graph, GradGraphInfo] | None = None,
    return_all_grad_graphs: Literal[False] = False,
) -> GradGraphInfo: ...
@overload
def autodiff(
    graph: Graph,
    grads_provided: Iterable[Tensor] | None = None,
    grads_required: Iterable[Tensor] | None = None,
    called_graphs_grad_info: Mapping[Graph, GradGraphInfo] | None = None,
    *,
    return_all_grad_graphs: Literal[True],
) -> dict[Graph, GradGraphInfo]: ...
@overload
def autodiff(
    graph: Graph,
    grads_provided: Iterable[Tensor] | None = None,
    grads_required: Iterable[Tensor] | None = None,
    called_graphs_grad_info: Mapping[Graph, GradGraphInfo] | None = None,
    return_all_grad_graphs: bool = False,
) -> GradGraphInfo | dict[Graph, GradGraphInfo]: ...
def _call_with_gradients(
    transform: str,
    name: str,
    fn: Callable[[list[Tensor]], list[Tensor]],
    arguments: Sequence[Tensor],
) -> tuple[list[Tensor], list[Tensor]]: ...
def _call_outlined(name: str, fn: Callable[[list[Tensor]], list[Tensor]]) -> list[Tensor]: ...
def _call_recomputed(name: str, fn: Callable[[list[Tensor]], list[Tensor]]) -> list[Tensor]: ...
def _call_with_custom_gradient(
    name: str,
    fn: Callable[[list[Tensor]], list[Tensor]],
    backward: Callable[[list[Tensor], list[Tensor], list[Tensor]], list[Tensor | None]],
    arguments: Sequence[Tensor],
) -> list[Tensor]: ...
