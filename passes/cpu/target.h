#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace abele::passes::cpu {

/// A level of an instruction set. Code made for it runs on any CPU with its features.
struct Target {
  std::string_view name;
  /// "x86_64" or "aarch64".
  std::string_view architecture;
  /// Under LLVM's names. The runtime checks for each before it loads the code.
  std::vector<std::string_view> features;
  int vector_bytes;
  int vector_registers;
  /// A core's second-level cache, on the smaller of the common CPUs of this level.
  int64_t cache_bytes;
  bool has_fma;
  bool has_float16_casts;

  /// The lanes to use for elements of this size. Narrow ones mostly compute in 32 bits.
  int64_t lanes_for(int64_t bytes) const { return vector_bytes / std::max<int64_t>(bytes, 4); }
  /// LLVM's name for the CPU that instructions are chosen and ordered for. It adds no features.
  std::string_view tuning;
};

/// "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "armv8-a", or "host" for the best that runs
/// here.
absl::StatusOr<Target> find_target(std::string_view name);

}  // namespace abele::passes::cpu
