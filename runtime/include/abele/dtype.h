#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "abele/export.h"

namespace abele {

/// An element type. Executables store these numbers, so they never change.
enum class DType : std::uint8_t {
  bool_ = 1,
  int8 = 2,
  int16 = 3,
  int32 = 4,
  int64 = 5,
  uint8 = 6,
  uint16 = 7,
  uint32 = 8,
  uint64 = 9,
  float16 = 10,
  bfloat16 = 11,
  float32 = 12,
  float64 = 13,
  /// E4M3FNUZ and E5M2FNUZ: no infinity, no negative zero, and 0x80 for NaN.
  float8_143 = 14,
  float8_152 = 15,
  /// The OCP kinds of NVIDIA's GPUs.
  float8_e4m3fn = 16,
  float8_e5m2 = 17,
};

// Spelt out rather than `using enum`, which GCC 12 mishandles at namespace scope.
inline constexpr DType bool_ = DType::bool_;
inline constexpr DType int8 = DType::int8;
inline constexpr DType int16 = DType::int16;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType uint16 = DType::uint16;
inline constexpr DType uint32 = DType::uint32;
inline constexpr DType uint64 = DType::uint64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;
inline constexpr DType float8_143 = DType::float8_143;
inline constexpr DType float8_152 = DType::float8_152;
inline constexpr DType float8_e4m3fn = DType::float8_e4m3fn;
inline constexpr DType float8_e5m2 = DType::float8_e5m2;

ABELE_API std::span<const DType> all_dtypes();
/// NumPy's name for it, such as "float32".
ABELE_API std::string_view name_of(DType dtype);
/// The inverse of `name_of`. Throws ValueError for an unknown name.
ABELE_API DType dtype_from_name(std::string_view name);
/// Bytes per element.
ABELE_API std::size_t size_of(DType dtype);
ABELE_API bool is_int(DType dtype);
ABELE_API bool is_floating_point(DType dtype);
ABELE_API bool is_signed(DType dtype);
inline bool is_float8(DType dtype) { return dtype >= float8_143 && dtype <= float8_e5m2; }
/// The 32-bit counterpart of a 64-bit dtype; any other dtype unchanged.
ABELE_API DType downcast(DType dtype);

/// An IEEE 754 half. Conversions round to nearest, ties to even.
struct ABELE_API Float16 {
  std::uint16_t bits = 0;

  Float16() = default;
  explicit Float16(double value);
  explicit operator float() const;
};

/// The upper half of a float32. Conversions round to nearest, ties to even.
struct ABELE_API BFloat16 {
  std::uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator float() const;
};

/// A C++ type that some dtype describes.
template <typename T>
concept Element = (std::integral<T> && sizeof(T) <= 8) || std::same_as<T, float> ||
                  std::same_as<T, double> || std::same_as<T, Float16> || std::same_as<T, BFloat16>;

template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) {
    return bool_;
  } else if constexpr (std::signed_integral<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else if constexpr (std::unsigned_integral<T>) {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    return std::same_as<T, Float16> ? float16 : bfloat16;
  }
}();

}  // namespace abele
