#pragma once

#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

ABELE_API Tensor negate(const Tensor& t, Location where = {});
ABELE_API Tensor abs(const Tensor& t, Location where = {});
ABELE_API Tensor relu(const Tensor& t, Location where = {});
ABELE_API Tensor relu_(const Tensor& t, Location where = {});

// For floating-point tensors.
ABELE_API Tensor exp(const Tensor& t, Location where = {});
ABELE_API Tensor exp_(const Tensor& t, Location where = {});
ABELE_API Tensor expm1(const Tensor& t, Location where = {});
ABELE_API Tensor log(const Tensor& t, Location where = {});
ABELE_API Tensor sqrt(const Tensor& t, Location where = {});
ABELE_API Tensor tanh(const Tensor& t, Location where = {});
ABELE_API Tensor sigmoid(const Tensor& t, Location where = {});
/// The tanh form.
ABELE_API Tensor gelu(const Tensor& t, Location where = {});
ABELE_API Tensor gelu_(const Tensor& t, Location where = {});

// Operands broadcast as in NumPy, and must have one dtype.
ABELE_API Tensor add(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor add_(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor sub(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor mul(const Tensor& lhs, const Tensor& rhs, Location where = {});
/// Integers truncate, and give 0 for a divisor of 0.
ABELE_API Tensor div(const Tensor& lhs, const Tensor& rhs, Location where = {});
/// NaN if any operand is NaN.
ABELE_API Tensor maximum(const std::vector<Tensor>& ts, Location where = {});
ABELE_API Tensor minimum(const std::vector<Tensor>& ts, Location where = {});

// These give bool tensors.
ABELE_API Tensor equal(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor not_equal(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor less(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor less_equal(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor greater(const Tensor& input, const Tensor& other, Location where = {});
ABELE_API Tensor greater_equal(const Tensor& lhs, const Tensor& rhs, Location where = {});

// These cast their operands to bool.
ABELE_API Tensor logical_and(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor logical_or(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor logical_not(const Tensor& t, Location where = {});

/// `lhs` where `condition` is not zero, and `rhs` elsewhere.
ABELE_API Tensor where(const Tensor& condition, const Tensor& lhs, const Tensor& rhs,
                       Location where = {});
/// A float truncates and saturates on its way to an integer, and NaN gives 0.
ABELE_API Tensor cast(const Tensor& t, DType data_type, Location where = {});
/// The same value, with no gradient.
ABELE_API Tensor detach(const Tensor& t, Location where = {});

/// Each factor is a number or a tensor of one element.
struct ScaledAddOptions {
  Operand a = 1.0;
  Operand b = 1.0;
};

/// aX + bY, in the dtype of X.
ABELE_API Tensor scaled_add(const Tensor& X, const Tensor& Y, const ScaledAddOptions& factors = {},
                            Location where = {});
ABELE_API Tensor scaled_add_(const Tensor& X, const Tensor& Y, const ScaledAddOptions& factors = {},
                             Location where = {});

}  // namespace abele::ops
