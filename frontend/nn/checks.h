#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "abele/context.h"
#include "abele/error.h"
#include "abele/location.h"
#include "abele/tensor.h"
#include "runtime/fail.h"

namespace abele::nn::detail {

/// A call that the user made, on which errors are blamed.
struct Call {
  template <typename Exception = ValueError, typename... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw Exception(
        abele::detail::with_location(join(function, ": ", parts...), LocationScope::blamed(where)));
  }

  template <typename Exception = ValueError, typename... Parts>
  void require(bool condition, const Parts&... parts) const {
    if (!condition) fail<Exception>(parts...);
  }

  std::int64_t positive(std::string_view name, std::int64_t value) const {
    require(value > 0, name, " must be positive, but is ", value);
    return value;
  }

  /// NaN fails too.
  void not_negative(std::string_view name, double value) const {
    require(value >= 0, name, " must not be negative, but is ", value);
  }

  void fraction(std::string_view name, double value) const {
    require(value >= 0 && value < 1, name, " must lie in [0, 1), but is ", value);
  }

  std::string_view function;
  Location where;
};

inline std::string describe(const Tensor& t) { return to_string(t.dtype(), t.shape()); }

}  // namespace abele::nn::detail
