#pragma once

#include <limits>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

ABELE_API Tensor negate(const Tensor& t, Location where = {});
ABELE_API Tensor abs(const Tensor& t, Location where = {});
ABELE_API Tensor relu(const Tensor& t, Location where = {});
ABELE_API Tensor relu_(const Tensor& t, Location where = {});
/// -1, 0, 1 or NaN.
ABELE_API Tensor sign(const Tensor& t, Location where = {});
ABELE_API Tensor floor(const Tensor& t, Location where = {});
ABELE_API Tensor ceil(const Tensor& t, Location where = {});
/// To the nearest integer, ties to even.
ABELE_API Tensor round(const Tensor& t, Location where = {});

// These give bool tensors.
ABELE_API Tensor isnan(const Tensor& t, Location where = {});
ABELE_API Tensor isinf(const Tensor& t, Location where = {});
ABELE_API Tensor isfinite(const Tensor& t, Location where = {});

// For floating-point tensors.
ABELE_API Tensor exp(const Tensor& t, Location where = {});
ABELE_API Tensor exp_(const Tensor& t, Location where = {});
ABELE_API Tensor expm1(const Tensor& t, Location where = {});
ABELE_API Tensor log(const Tensor& t, Location where = {});
ABELE_API Tensor log1p(const Tensor& t, Location where = {});
ABELE_API Tensor log2(const Tensor& t, Location where = {});
ABELE_API Tensor sin(const Tensor& t, Location where = {});
ABELE_API Tensor cos(const Tensor& t, Location where = {});
ABELE_API Tensor erf(const Tensor& t, Location where = {});
ABELE_API Tensor sqrt(const Tensor& t, Location where = {});
ABELE_API Tensor rsqrt(const Tensor& t, Location where = {});
ABELE_API Tensor tanh(const Tensor& t, Location where = {});
ABELE_API Tensor sigmoid(const Tensor& t, Location where = {});
/// The tanh form.
ABELE_API Tensor gelu(const Tensor& t, Location where = {});
ABELE_API Tensor gelu_(const Tensor& t, Location where = {});
/// The exact form.
ABELE_API Tensor geluerf(const Tensor& t, Location where = {});
ABELE_API Tensor geluerf_(const Tensor& t, Location where = {});
/// t * sigmoid(t).
ABELE_API Tensor swish(const Tensor& t, Location where = {});
ABELE_API Tensor swish_(const Tensor& t, Location where = {});

// Operands broadcast as in NumPy, and must have one dtype.
ABELE_API Tensor add(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor add_(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor sub(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor mul(const Tensor& lhs, const Tensor& rhs, Location where = {});
/// Integers truncate, and give 0 for a divisor of 0.
ABELE_API Tensor div(const Tensor& lhs, const Tensor& rhs, Location where = {});
/// The remainder of a truncating division, which has the sign of `lhs`.
ABELE_API Tensor fmod(const Tensor& lhs, const Tensor& rhs, Location where = {});
/// The quotient rounded down, and its remainder, which has the sign of `rhs`.
ABELE_API Tensor floor_divide(const Tensor& lhs, const Tensor& rhs, Location where = {});
ABELE_API Tensor remainder(const Tensor& lhs, const Tensor& rhs, Location where = {});
/// Integers wrap, and a negative power truncates.
ABELE_API Tensor pow(const Tensor& t, const Operand& e, Location where = {});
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
/// The same, as a view of `t`.
ABELE_API Tensor detach_(const Tensor& t, Location where = {});

struct ClipOptions {
  Operand min = -std::numeric_limits<double>::infinity();
  Operand max = std::numeric_limits<double>::infinity();
};

/// `t`, raised to `min` and then lowered to `max`. NaN stays NaN.
ABELE_API Tensor clip(const Tensor& t, const ClipOptions& bounds = {}, Location where = {});
inline Tensor clamp(const Tensor& t, const ClipOptions& bounds = {}, Location where = {}) {
  return clip(t, bounds, where);
}

/// The `remainder` of t + increment and `modulus`.
ABELE_API Tensor increment_mod(const Tensor& t, Number increment, Number modulus,
                               Location where = {});
ABELE_API Tensor increment_mod_(const Tensor& t, Number increment, Number modulus,
                                Location where = {});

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

namespace abele::detail {

// Python's `**` and `//`, where either side may be host data.
ABELE_API Tensor pow_operator(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor floor_divide_operator(const Operand& lhs, const Operand& rhs);

}  // namespace abele::detail
