#pragma once

#include <cstdint>
#include <optional>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

// Each update overwrites `t` and returns an alias of it. `X` has the shape of `t`, and may differ
// in dtype. A factor or hyperparameter is a number or a tensor of one element.
namespace abele::ops::var_updates {

/// t = X
ABELE_API Tensor copy_var_update_(const Tensor& t, const Tensor& X, Location where = {});
/// t = t + fX
ABELE_API Tensor accumulate_(const Tensor& t, const Tensor& X, const Operand& f = 1.0,
                             Location where = {});
/// t = t + fX²
ABELE_API Tensor accumulate_square_(const Tensor& t, const Tensor& X, const Operand& f = 1.0,
                                    Location where = {});
/// t = (step t + X) / (step + 1). It does not advance `step`.
ABELE_API Tensor accumulate_mean_(const Tensor& t, const Tensor& X, const Operand& step,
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

struct SparseOptions {
  std::int64_t axis = 0;
  Operand f = 1.0;
};

/// Adds fX to `t` at `indices`, which may repeat. `X` has the shape that `gather` would give.
ABELE_API Tensor sparse_accumulate_(const Tensor& t, const Tensor& X, const Tensor& indices,
                                    const SparseOptions& options = {}, Location where = {});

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

/// The same update, for `adam_var_update` to scale.
ABELE_API Tensor lamb_updater(const Tensor& acc_first_order, const Tensor& acc_second_order,
                              const AdamOptions& options = {}, Location where = {});

struct AdamaxOptions {
  std::optional<Tensor> weight;
  /// Required. It is first increased by 1 in place, and m is divided by 1 - beta1^step.
  std::optional<Tensor> time_step;
  std::optional<Operand> weight_decay;
  Operand beta1 = 0.9;
  Operand epsilon = 1e-7;
};

/// A new tensor, m / (v + epsilon) + weight_decay * weight.
ABELE_API Tensor adamax_updater(const Tensor& acc_first_order, const Tensor& acc_second_order,
                                const AdamaxOptions& options, Location where = {});

struct TrustOptions {
  Operand learning_rate = 1.0;
  std::optional<Operand> max_weight_norm;
};

/// t = t - learning_rate * ratio * x, where the ratio is min(sqrt(r1), max_weight_norm) / sqrt(r2),
/// or 1 if any of the three is 0.
ABELE_API Tensor adam_var_update(const Tensor& t, const Tensor& x, const Operand& r1,
                                 const Operand& r2, const TrustOptions& options = {},
                                 Location where = {});

}  // namespace abele::ops::var_updates
