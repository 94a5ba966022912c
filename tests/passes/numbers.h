#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <type_traits>

// Shorthands for the tests of per-element code.
namespace abele::testing {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
template <typename T>
constexpr T kMin = std::numeric_limits<T>::lowest();
template <typename T>
constexpr T kMax = std::numeric_limits<T>::max();

/// Tells the zeros apart, but not the NaNs.
template <typename T>
bool same(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
  }
  return a == b;
}

template <typename T>
std::string type_name() {
  if (std::is_same_v<T, bool>) return "i1";
  const char* prefix = std::is_floating_point_v<T> ? "f" : std::is_signed_v<T> ? "i" : "ui";
  return prefix + std::to_string(8 * sizeof(T));
}

}  // namespace abele::testing
