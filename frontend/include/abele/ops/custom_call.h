#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

/// A bool becomes the integer 0 or 1.
using KernelAttribute =
    std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>>;
using KernelAttributes = std::map<std::string, KernelAttribute>;

struct CustomCallOptions {
  /// Such a call runs each time it is reached, in order with other effects. Without this, the
  /// outputs must depend on the arguments alone, and calls may be merged, moved, repeated or
  /// dropped.
  bool has_effects = false;
};

/// Runs the kernel that is registered as `name` when the program is attached to its device: see
/// abele/custom_kernels.h. A gradient passes through it only by `custom_gradient`.
ABELE_API std::vector<Tensor> custom_call(std::string_view name, const std::vector<Tensor>& inputs,
                                          const std::vector<TensorSpec>& output_specs,
                                          const KernelAttributes& attributes = {},
                                          const CustomCallOptions& options = {},
                                          Location where = {});

}  // namespace abele::ops

namespace abele {

using ops::custom_call;

}  // namespace abele
