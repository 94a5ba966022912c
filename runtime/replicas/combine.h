#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "abele/dtype.h"
#include "runtime/replicas/collective.h"

namespace abele::runtime {

/// Whether `combine` takes it. The compiler widens narrower floats.
inline bool can_combine(DType dtype) {
  return is_int(dtype) || dtype == float32 || dtype == float64;
}

/// Reduces arrays of `bytes`, element by element and strictly in the order of `terms`, and writes
/// the result to every destination. A destination may be one of the terms.
void combine(Reduction reduction, DType dtype, std::span<const std::byte* const> terms,
             std::span<std::byte* const> destinations, std::int64_t bytes);

}  // namespace abele::runtime
