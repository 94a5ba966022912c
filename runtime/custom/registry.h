#pragma once

#include <string_view>

#include "abele/export.h"
#include "abele/kernel.h"

namespace abele::runtime {

struct CustomKernel {
  AbeleKernel function;
  void* user_data;

  bool operator==(const CustomKernel&) const = default;
};

/// Throws RuntimeError, which blames the user's `location`, if there is none.
ABELE_API CustomKernel find_custom_kernel(std::string_view name, std::string_view device,
                                          std::string_view location);

}  // namespace abele::runtime
