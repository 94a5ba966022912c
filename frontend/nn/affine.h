#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "abele/nn/init.h"
#include "abele/nn/mode.h"
#include "abele/nn/module.h"
#include "abele/ops/linear.h"
#include "frontend/nn/checks.h"

// What the layers that multiply by a matrix share.
namespace abele::nn::detail {

/// PyTorch's default for weights and biases.
inline Initialiser uniform_for(std::int64_t fan_in) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  return init::uniform(-bound, bound);
}

/// A parameter that the module must have.
inline Parameter own(const Module& module, std::string_view name, Location where) {
  const std::optional<Parameter> found = module.find(name);
  return found ? *found : module.parameter(name, where);
}

inline std::optional<Tensor> tensor_if_any(const Module& module, std::string_view name,
                                           Location where) {
  const std::optional<Parameter> found = module.find(name);
  return found ? std::optional(found->tensor(where)) : std::nullopt;
}

inline void require_features(const Call& call, const Tensor& x, const Shape& of_weight) {
  call.require(of_weight.size() == 2, "the weight must be a matrix, but its shape is ",
               to_string(of_weight));
  call.require(x.rank() > 0 && x.shape().back() == of_weight.back(), "expected ", of_weight.back(),
               " features along the last axis, got ", describe(x));
}

/// x weight' + bias. The caller has opened a LocationScope.
inline Tensor affine(const Call& call, const Tensor& x, const Tensor& weight,
                     const std::optional<Tensor>& bias) {
  require_features(call, x, weight.shape());
  const Tensor product = ops::matmul(to_compute_dtype(x), weight.T());
  return bias ? product + *bias : product;
}

}  // namespace abele::nn::detail
