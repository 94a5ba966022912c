#pragma once

#include <string>

#include "abele/nn/lora.h"

namespace abele::nn::detail {

/// The state of a quantised layer.
inline constexpr const char* kScaleName = "weight_scale";

/// `layer` must have one.
Adapter adapter_of(const Module& layer, const std::string& path = "");

/// weight + scale b a, in float32.
Tensor merged_weight(const Tensor& weight, const Tensor& a, const Tensor& b, const Operand& scale);

}  // namespace abele::nn::detail
