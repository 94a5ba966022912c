#pragma once

#include <optional>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

// Each update overwrites `t` and returns an alias of it. `X` has the shape of `t`, and is cast to
// its dtype. A factor or hyperparameter is a number or a tensor of one element.
namespace abele::ops::var_updates {

/// t = X
ABELE_API Tensor copy_var_update_(const Tensor& t, const Tensor& X, Location where = {});
/// t = t + fX
ABELE_API Tensor accumulate_(const Tensor& t, const Tensor& X, const Operand& f = 1.0,
                             Location where = {});
/// t = t + fX²
ABELE_API Tensor accumulate_square_(const Tensor& t, const Tensor& X, const Operand& f = 1.0,
                                    Location where = {});
/// t = ft + (1 - f)X
ABELE_API Tensor accumulate_moving_average_(const Tensor& t, const Tensor& X, const Operand& f,
                                            Location where = {});
/// t = ft + (1 - f)X²
ABELE_API Tensor accumulate_moving_average_square_(const Tensor& t, const Tensor& X,
                                                   const Operand& f, Location where = {});
/// t = ft. The number 0 clears NaNs too.
ABELE_API Tensor accumulator_scale_(const Tensor& t, const Operand& f, Location where = {});
/// t = 0
ABELE_API Tensor accumulator_zero_(const Tensor& t, Location where = {});

struct AdamOptions {
  std::optional<Tensor> weight;
  /// If given, it is first increased by 1 in place, and each moment is divided by 1 - beta^step.
  std::optional<Tensor> time_step;
  std::optional<Operand> weight_decay;
  std::optional<Operand> beta1;
  std::optional<Operand> beta2;
  Operand epsilon = 1e-7;
};

/// A new tensor, m / (sqrt(v) + epsilon) + weight_decay * weight.
ABELE_API Tensor adam_updater(const Tensor& acc_first_order, const Tensor& acc_second_order,
                              const AdamOptions& options = {}, Location where = {});

}  // namespace abele::ops::var_updates
