#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <span>
#include <type_traits>

#include "ir/types.h"
#include "llvm/ADT/APFloat.h"

namespace abele::ir::reference {

enum class Element : uint8_t { kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF32, kF64 };

/// Calls `function` with a zero of the C++ type of `element`.
template <typename Function>
auto with_type(Element element, Function function) {
  switch (element) {
    case Element::kBool: return function(bool{});
    case Element::kI8: return function(int8_t{});
    case Element::kI16: return function(int16_t{});
    case Element::kI32: return function(int32_t{});
    case Element::kI64: return function(int64_t{});
    case Element::kU8: return function(uint8_t{});
    case Element::kU16: return function(uint16_t{});
    case Element::kU32: return function(uint32_t{});
    case Element::kU64: return function(uint64_t{});
    case Element::kF32: return function(float{});
    case Element::kF64: return function(double{});
  }
  llvm_unreachable("unknown element type");
}

/// Calls `function` with a zero of the type in which arithmetic on `element` is done.
template <typename Function>
auto with_wide_type(mlir::Type element, Function function) {
  if (is_float(element)) return function(double{});
  return is_unsigned(element) ? function(uint64_t{}) : function(int64_t{});
}

/// Converts by the rules of `abele.convert`.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

/// A handle to row-major elements. Like a standard container, it throws if memory runs out.
class Array {
 public:
  Array() = default;
  /// Leaves the elements undefined.
  explicit Array(TensorType type);
  /// Borrows `memory`, which may have any alignment.
  Array(TensorType type, std::span<std::byte> memory);
  /// `count` 64-bit indices.
  static Array indices(int64_t count) { return {Element::kI64, nullptr, count}; }
  /// `count` undefined elements of this one's type.
  Array like(int64_t count) const { return {element_, narrow_, count}; }

  int64_t count() const { return count_; }
  std::span<std::byte> bytes() const;

  template <typename Number>
  Number get(int64_t index) const {
    if (narrow_) return convert<Number>(get_narrow(index));
    return with_type(element_, [&]<typename T>(T) {
      // Any byte but 0 is true.
      std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> stored;
      std::memcpy(&stored, data_.get() + index * sizeof(T), sizeof(T));
      return convert<Number>(static_cast<T>(stored));
    });
  }

  /// Rounds or wraps `value` to the element type. For a narrow float it is first made a float32.
  template <typename Number>
  void set(int64_t index, Number value) const {
    if (narrow_) return set_narrow(index, llvm::APFloat(convert<float>(value)));
    with_type(element_, [&]<typename T>(T) {
      auto stored = convert<T>(value);
      std::memcpy(data_.get() + index * sizeof(T), &stored, sizeof(T));
    });
  }

  /// Rounds `value` straight to the element type, which is a narrow float.
  void set_narrow(int64_t index, llvm::APFloat value) const;

  /// Sets element i to `compute(i)`.
  template <typename Compute>
  void fill(const Compute& compute) const {
    for (int64_t index = 0; index < count_; ++index) set(index, compute(index));
  }

  Array copy() const;
  /// Copies the bits of an element of `source`, which has the same element type.
  void copy_element(int64_t index, const Array& source, int64_t source_index) const;
  /// The elements at `indices`.
  Array gather(const Array& indices) const;
  /// Overwrites the elements at `indices`.
  void scatter(const Array& indices, const Array& values) const;

 private:
  Array(Element element, const llvm::fltSemantics* narrow, int64_t count);

  float get_narrow(int64_t index) const;

  Element element_ = Element::kBool;
  /// For a narrow float, whose bits are kept as an unsigned `element_`.
  const llvm::fltSemantics* narrow_ = nullptr;
  int64_t count_ = 0;
  std::shared_ptr<std::byte> data_;
};

}  // namespace abele::ir::reference
