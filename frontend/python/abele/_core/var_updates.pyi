from abele._core import Tensor
from abele._types import TensorLike

def copy_var_update_(t: Tensor, X: Tensor) -> Tensor: ...
def accumulate_(t: Tensor, X: Tensor, f: TensorLike | None = None) -> Tensor: ...
def accumulate_square_(t: Tensor, X: Tensor, f: TensorLike = 1.0) -> Tensor: ...
def accumulate_moving_average_(t: Tensor, X: Tensor, f: TensorLike) -> Tensor: ...
def accumulate_moving_average_square_(t: Tensor, X: Tensor, f: TensorLike) -> Tensor: ...
def accumulator_scale_(t: Tensor, f: TensorLike) -> Tensor: ...
def accumulator_zero_(t: Tensor) -> Tensor: ...
def adam_updater(
    acc_first_order: Tensor,
    acc_second_order: Tensor,
    weight: Tensor | None = None,
    time_step: Tensor | None = None,
    weight_decay: TensorLike | None = None,
    beta1: TensorLike | None = None,
    beta2: TensorLike | None = None,
    epsilon: TensorLike = 1e-7,
) -> Tensor: ...
def accumulate_mean_(t: Tensor, X: Tensor, step: TensorLike) -> Tensor: ...
def sparse_accumulate_(
    t: Tensor, X: Tensor, indices: Tensor, axis: int = 0, f: TensorLike | None = None
) -> Tensor: ...
def lamb_updater(
    acc_first_order: Tensor,
    acc_second_order: Tensor,
    weight: Tensor | None = None,
    time_step: Tensor | None = None,
    weight_decay: TensorLike | None = None,
    beta1: TensorLike | None = None,
    beta2: TensorLike | None = None,
    epsilon: TensorLike = 1e-7,
) -> Tensor: ...
def adamax_updater(
    acc_first_order: Tensor,
    acc_second_order: Tensor,
    weight: Tensor | None = None,
    time_step: Tensor | None = None,
    weight_decay: TensorLike | None = None,
    beta1: TensorLike = 0.9,
    epsilon: TensorLike = 1e-7,
) -> Tensor: ...
def adam_var_update(
    t: Tensor,
    x: Tensor,
    r1: TensorLike,
    r2: TensorLike,
    learning_rate: TensorLike | None = None,
    max_weight_norm: TensorLike | None = None,
) -> Tensor: ...
