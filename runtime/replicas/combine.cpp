#include "runtime/replicas/combine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstring>
#include <type_traits>

#include "runtime/element_type.h"

namespace abele::runtime {
namespace {

/// The running result stays in the first-level cache, so memory sees each array once.
constexpr std::int64_t kBlockBytes = 8192;

/// Integers wrap, which only unsigned ones that are not promoted may do.
template <typename T>
using Ring = std::conditional_t<std::integral<T>, std::uint64_t, T>;

/// Orders -0 below 0, as the kernels do.
template <typename T>
bool is_below(T a, T b) {
  if constexpr (std::floating_point<T>) {
    if (a == b) return std::signbit(a) && !std::signbit(b);
  }
  return a < b;
}

template <typename T, typename Operator>
void fold(std::span<const std::byte* const> terms, std::span<std::byte* const> destinations,
          std::int64_t bytes, Operator apply) {
  std::array<T, kBlockBytes / sizeof(T)> block;
  for (std::int64_t start = 0; start < bytes; start += kBlockBytes) {
    const auto length = static_cast<std::size_t>(std::min(kBlockBytes, bytes - start));
    std::memcpy(block.data(), terms.front() + start, length);
    for (const std::byte* term : terms.subspan(1)) {
      const T* next = reinterpret_cast<const T*>(term + start);
      for (std::size_t i = 0; i < length / sizeof(T); ++i) {
        block[i] = static_cast<T>(apply(block[i], next[i]));
      }
    }
    for (std::byte* destination : destinations) {
      std::memcpy(destination + start, block.data(), length);
    }
  }
}

}  // namespace

void combine(Reduction reduction, DType dtype, std::span<const std::byte* const> terms,
             std::span<std::byte* const> destinations, std::int64_t bytes) {
  visit_element_type(dtype, [&]<typename T>(std::type_identity<T>) {
    if constexpr (std::is_arithmetic_v<T> && !std::same_as<T, bool>) {
      const auto with = [&](auto apply) { fold<T>(terms, destinations, bytes, apply); };
      switch (reduction) {
        case Reduction::sum: return with([](Ring<T> a, Ring<T> b) { return a + b; });
        case Reduction::prod: return with([](Ring<T> a, Ring<T> b) { return a * b; });
        case Reduction::max:
          return with([](T a, T b) { return std::isnan(b) || is_below(a, b) ? b : a; });
        case Reduction::min:
          return with([](T a, T b) { return std::isnan(b) || is_below(b, a) ? b : a; });
      }
    }
    fail<InternalError>("a collective cannot reduce ", name_of(dtype));
  });
}

}  // namespace abele::runtime
