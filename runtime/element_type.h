#pragma once

#include <cstdint>
#include <type_traits>

#include "abele/dtype.h"
#include "runtime/fail.h"
#include "runtime/narrow_float.h"

namespace abele::runtime {

/// Calls `visitor(std::type_identity<T>())` with the C++ type that `dtype` describes.
template <typename Visitor>
auto visit_element_type(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case bool_: return visitor(std::type_identity<bool>());
    case int8: return visitor(std::type_identity<std::int8_t>());
    case int16: return visitor(std::type_identity<std::int16_t>());
    case int32: return visitor(std::type_identity<std::int32_t>());
    case int64: return visitor(std::type_identity<std::int64_t>());
    case uint8: return visitor(std::type_identity<std::uint8_t>());
    case uint16: return visitor(std::type_identity<std::uint16_t>());
    case uint32: return visitor(std::type_identity<std::uint32_t>());
    case uint64: return visitor(std::type_identity<std::uint64_t>());
    case float16: return visitor(std::type_identity<Float16>());
    case bfloat16: return visitor(std::type_identity<BFloat16>());
    case float32: return visitor(std::type_identity<float>());
    case float64: return visitor(std::type_identity<double>());
    case float8_143: return visitor(std::type_identity<Float8E4M3FNUZ>());
    case float8_152: return visitor(std::type_identity<Float8E5M2FNUZ>());
    case float8_e4m3fn: return visitor(std::type_identity<Float8E4M3FN>());
    case float8_e5m2: return visitor(std::type_identity<Float8E5M2>());
  }
  fail<ValueError>("no dtype has the number ", static_cast<int>(dtype));
}

}  // namespace abele::runtime
