#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

// The forms that end in "_" give views: a write to the result reaches `t`, and the reverse.

/// One size may be -1, and is then inferred.
ABELE_API Tensor reshape(const Tensor& t, const Shape& shape, Location where = {});
ABELE_API Tensor reshape_(const Tensor& t, const Shape& shape, Location where = {});

/// Reshapes to rank 1.
ABELE_API Tensor flatten(const Tensor& t, Location where = {});
ABELE_API Tensor flatten_(const Tensor& t, Location where = {});

/// Axis i of the result is axis `permutation[i]` of `t`. By default the axes are reversed.
ABELE_API Tensor transpose(const Tensor& t, const std::optional<Axes>& permutation = {},
                           Location where = {});
ABELE_API Tensor transpose_(const Tensor& t, const std::optional<Axes>& permutation = {},
                            Location where = {});

/// Drops `axes`, which must have size 1. By default it drops all that do.
ABELE_API Tensor squeeze(const Tensor& t, const std::optional<Axes>& axes = {},
                         Location where = {});
/// Adds axes of size 1, at these positions of the result.
ABELE_API Tensor expand_dims(const Tensor& t, const Axes& axis, Location where = {});
inline Tensor expand_dims(const Tensor& t, std::int64_t axis, Location where = {}) {
  return expand_dims(t, Axes{axis}, where);
}

ABELE_API Tensor broadcast_to(const Tensor& t, const Shape& shape, Location where = {});
/// Repeats all of `t` along each axis. The last of `reps` is for the last axis.
ABELE_API Tensor tile(const Tensor& t, const std::vector<std::int64_t>& reps, Location where = {});

struct ArangeOptions {
  Number step = 1;
  /// By default int32, or float32 if any of the three numbers is a float.
  std::optional<DType> dtype;
};

/// start, start + step and so on, ending before `stop`.
ABELE_API Tensor arange(Number start, Number stop, const ArangeOptions& options = {},
                        Location where = {});
inline Tensor arange(Number stop, Location where = {}) { return arange(0, stop, {}, where); }

}  // namespace abele::ops
