#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "abele/host_array.h"
#include "abele/tensor.h"

namespace abele {

/// Python's `start:stop:step`.
struct Range {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};

constexpr Range range(std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
                      std::int64_t step = 1) {
  return {start, stop, step};
}

// Python's `:`, `None` and `...`.
inline constexpr Range all;
inline constexpr NewAxis new_axis;
inline constexpr Ellipsis ellipsis;

/// One entry in the key of `Tensor::at` or `Tensor::set`. Each means what it does in NumPy, except
/// a bool mask: that stands alone, broadcasts to the tensor and keeps its shape, so `at` gives 0
/// where it is false.
struct Subscript {
  std::variant<std::int64_t, Range, NewAxis, Ellipsis, Tensor, HostView> value;

  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Subscript(T index) : value(static_cast<std::int64_t>(index)) {}
  Subscript(const Range& part) : value(part) {}
  Subscript(NewAxis marker) : value(marker) {}
  Subscript(Ellipsis marker) : value(marker) {}
  Subscript(const Tensor& indices) : value(indices) {}
  Subscript(HostView indices) : value(std::move(indices)) {}
  Subscript(const HostArray& indices) : value(indices.view()) {}
};

}  // namespace abele
