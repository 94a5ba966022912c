#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <utility>

#include "ir/ops.h"

// Arithmetic on the wide types: double, int64_t and uint64_t.
namespace abele::ir::reference {

/// Does integer arithmetic without a sign, where overflow is defined.
template <typename Operator>
inline constexpr auto kWrapping = []<typename Number>(Number a, Number b) {
  using Ring = std::conditional_t<std::integral<Number>, uint64_t, Number>;
  return static_cast<Number>(Operator()(static_cast<Ring>(a), static_cast<Ring>(b)));
};
inline constexpr auto kAdd = kWrapping<std::plus<>>;
inline constexpr auto kSubtract = kWrapping<std::minus<>>;
inline constexpr auto kMultiply = kWrapping<std::multiplies<>>;

inline constexpr auto kNegate = []<typename Number>(Number x) {
  if constexpr (std::integral<Number>) return kSubtract(Number{0}, x);
  return -x;
};

inline constexpr auto kAbsolute = [](auto x) { return std::signbit(x) ? kNegate(x) : x; };

inline constexpr auto kDivide = []<typename Number>(Number a, Number b) -> Number {
  if constexpr (std::integral<Number>) {
    if (b == 0) return 0;
    if (std::cmp_equal(b, -1)) return kNegate(a);
  }
  return a / b;
};

inline constexpr auto kRemainder = []<typename Number>(Number a, Number b) -> Number {
  if constexpr (std::integral<Number>) {
    return b == 0 || std::cmp_equal(b, -1) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
};

/// Orders -0 below 0.
template <typename Number>
bool is_below(Number a, Number b) {
  return a == b ? std::signbit(a) && !std::signbit(b) : a < b;
}

inline constexpr auto kMaximum = [](auto a, auto b) {
  return std::isnan(b) || is_below(a, b) ? b : a;
};
inline constexpr auto kMinimum = [](auto a, auto b) {
  return std::isnan(b) || is_below(b, a) ? b : a;
};

template <typename Number>
Number combine(Reduction kind, Number a, Number b) {
  switch (kind) {
    case Reduction::sum: return kAdd(a, b);
    case Reduction::prod: return kMultiply(a, b);
    case Reduction::max: return kMaximum(a, b);
    case Reduction::min: return kMinimum(a, b);
  }
  llvm_unreachable("unknown reduction");
}

}  // namespace abele::ir::reference
