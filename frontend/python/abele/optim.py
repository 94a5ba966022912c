"""Optimizers, which build training steps, and schedules for their learning rates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from abele._core import Tensor, _at_caller
from abele._core import train as native
from abele._core.nn import Parameter
from abele._core.train import cosine, linear, step_decay, warmup
from abele._objective import Objective, flat_objective
from abele._options import refuse_unknown, require_instance
from abele.dtypes import dtype
from abele.nn import Module

__all__ = [
    "SGD",
    "AdamW",
    "Group",
    "LoraPro",
    "LossScaling",
    "Optimizer",
    "Options",
    "cosine",
    "linear",
    "step_decay",
    "warmup",
]


@dataclass
class Group:
    """Settings for the parameters whose paths match, as in `freeze`. The first match counts."""

    names: str | Sequence[str]
    lr: float | None = None
    weight_decay: float | None = None

    def __post_init__(self) -> None:
        self.names = [self.names] if isinstance(self.names, str) else list(self.names)


@dataclass
class LossScaling:
    """The loss is multiplied by a scale, so that small gradients survive in 16 bits.

    A step whose gradients are not finite is skipped and halves it. `growth_interval` good steps in
    a row double it.
    """

    initial: float = 65536.0
    growth_interval: int = 2000


class Options(TypedDict, total=False):
    """What every optimizer takes by keyword.

    groups: other rates and decays for some parameters.
    schedule: builds the factor of the rate from a tensor, the number of updates so far.
    max_grad_norm: the gradients are scaled down together until their norm is no greater.
    accumulate: a step cuts its batch into so many parts, which take turns.
    compute_dtype: that of products. The parameters stay in float32.
    loss_scaling: by default it is on for float16 alone.
    shard_state: each replica keeps, and updates, one part of the state.
    remote_state: the state lies in remote memory.
    """

    groups: Sequence[Group]
    schedule: Callable[[Tensor], Tensor] | None
    max_grad_norm: float | None
    accumulate: int
    compute_dtype: dtype
    loss_scaling: LossScaling | None
    shard_state: bool
    remote_state: bool


class Optimizer:
    """Trains the parameters that are not frozen when it is made."""

    _native: native.Optimizer

    def minimize(self, objective: Objective, *batch: Tensor) -> dict[str, Tensor]:
        """Add a step to the current graph, and return the means of its figures.

        `objective(*batch)` runs in training mode, and gives the loss, or a dict with "loss" and any
        other figures. The result also has "lr" and, where they apply, "grad_norm" and "loss_scale".
        """
        for part in batch:
            require_instance("minimize", "each part of the batch", part, Tensor)
        return self._native.minimize(flat_objective("minimize", objective), batch)

    @property
    def lr(self) -> float:
        """The rate before the schedule. Setting it changes the groups' in proportion."""
        return self._native.lr()

    @lr.setter
    def lr(self, lr: float) -> None:
        self._native.set_lr(lr)

    @property
    def state(self) -> Module:
        """All that a checkpoint must hold of it."""
        state = Module()
        state._tree = self._native.state()
        return state


def _checked(op: str, options: Options, **own: object) -> dict[str, object]:
    """Return all options, as the extension reads them."""
    refuse_unknown(op, options, Options)
    groups = list(options.get("groups", ()))
    for group in groups:
        require_instance(op, "each group", group, Group)
    if (scaling := options.get("loss_scaling")) is not None:
        require_instance(op, "loss_scaling", scaling, LossScaling)
    if (schedule := options.get("schedule")) is not None and not callable(schedule):
        raise TypeError(_at_caller(f"{op}: the schedule must be a function"))
    return {"schedule": None, "loss_scaling": None, **options, **own, "groups": groups}


def _named(op: str, parameters: Module | Mapping[str, Parameter]) -> list[tuple[str, Parameter]]:
    named = parameters.parameters() if isinstance(parameters, Module) else parameters
    require_instance(op, "parameters that are not a Module", named, Mapping)
    for name, parameter in named.items():
        require_instance(op, repr(name), parameter, Parameter)
    return list(named.items())


class SGD(Optimizer):
    """As PyTorch's. Weight decay is added to the gradient."""

    def __init__(
        self,
        parameters: Module | Mapping[str, Parameter],
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """Take a model, or parameters by name."""
        own = {"momentum": momentum, "nesterov": nesterov}
        settings = _checked("SGD", options, lr=lr, weight_decay=weight_decay, **own)
        self._native = native.SGD(_named("SGD", parameters), settings)


class AdamW(Optimizer):
    """As PyTorch's. Weight decay shrinks the weights directly."""

    def __init__(
        self,
        parameters: Module | Mapping[str, Parameter],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        **options: Unpack[Options],
    ) -> None:
        """Take a model, or parameters by name."""
        own = {"betas": betas, "eps": eps}
        settings = _checked("AdamW", options, lr=lr, weight_decay=weight_decay, **own)
        self._native = native.AdamW(_named("AdamW", parameters), settings)


class LoraPro(Optimizer):
    """LoRA-Pro (Wang et al., ICLR 2025), for a model that has been through `nn.add_lora`.

    It adjusts the gradients of each adapter, so that a step moves the merged weight as nearly along
    that weight's own gradient as the rank allows. The form "sgd" steps along them, and "efficient"
    gives them to AdamW. "full" runs Adam on the change of the merged weight, so its moments are as
    large as that. `x_mode` splits a change between A and B; by default it is "zero", and for "full"
    "sylvester". `delta` damps the inverses.
    """

    def __init__(
        self,
        model: Module,
        lr: float = 1e-3,
        *,
        form: Literal["sgd", "efficient", "full"] = "efficient",
        x_mode: Literal["zero", "sylvester", "symmetry"] | None = None,
        delta: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        **options: Unpack[Options],
    ) -> None:
        require_instance("LoraPro", "model", model, Module)
        own = {"form": form, "x_mode": x_mode, "delta": delta, "betas": betas, "eps": eps}
        settings = _checked("LoraPro", options, lr=lr, weight_decay=weight_decay, **own)
        self._native = native.LoraPro(model._tree, settings)
