#pragma once

#include <concepts>
#include <cstdint>
#include <variant>

namespace abele {

/// A plain number. It has no dtype until it meets a tensor.
class Number {
 public:
  using Value = std::variant<bool, std::int64_t, std::uint64_t, double>;

  Number(std::same_as<bool> auto value) : value_(value) {}
  Number(std::floating_point auto value) : value_(static_cast<double>(value)) {}
  Number(std::signed_integral auto value) : value_(static_cast<std::int64_t>(value)) {}
  template <std::unsigned_integral T>
    requires(!std::same_as<T, bool>)
  Number(T value) : value_(static_cast<std::uint64_t>(value)) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace abele
