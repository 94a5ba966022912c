#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/ops/reduce.h"
#include "abele/tensor.h"

namespace abele::ops {

// The forms that end in "_" give views: a write to the result reaches the operands, and the
// reverse.

/// Each list is empty, or has an entry for each axis that is sliced. Bounds are as in Python.
struct SliceOptions {
  using Bounds = std::vector<std::optional<std::int64_t>>;

  Bounds start;
  Bounds stop;
  Bounds step;
  /// By default the leading axes.
  Axes axis;
};

ABELE_API Tensor slice(const Tensor& t, const SliceOptions& options, Location where = {});
ABELE_API Tensor slice_(const Tensor& t, const SliceOptions& options, Location where = {});

/// Every `strides[i]`th element along axis i. Missing strides are 1.
ABELE_API Tensor subsample(const Tensor& t, const std::vector<std::int64_t>& strides,
                           Location where = {});

/// Cuts `t` into a number of equal parts, or into parts of the given sizes.
ABELE_API std::vector<Tensor> split(const Tensor& t, std::int64_t splits, std::int64_t axis = 0,
                                    Location where = {});
ABELE_API std::vector<Tensor> split(const Tensor& t, const std::vector<std::int64_t>& splits,
                                    std::int64_t axis = 0, Location where = {});

ABELE_API Tensor concat(const std::vector<Tensor>& ts, std::int64_t axis = 0, Location where = {});
ABELE_API Tensor concat_(const std::vector<Tensor>& ts, std::int64_t axis = 0, Location where = {});
/// Joins tensors of one shape along a new axis.
ABELE_API Tensor stack(const std::vector<Tensor>& ts, std::int64_t axis = 0, Location where = {});

/// Reverses the order of the elements along each axis.
ABELE_API Tensor flip(const Tensor& t, const AxisSelection& axis = {}, Location where = {});

/// Moves elements to higher indices, and the last ones round to the front. There is one shift, or
/// one for each axis. Without an axis, it rolls the flattened tensor.
ABELE_API Tensor roll(const Tensor& t, const std::vector<std::int64_t>& shift,
                      const AxisSelection& axis = {}, Location where = {});
inline Tensor roll(const Tensor& t, std::int64_t shift, const AxisSelection& axis = {},
                   Location where = {}) {
  return roll(t, std::vector{shift}, axis, where);
}

/// The widths before and after each axis. A single pair serves all axes.
using PadWidths = std::vector<std::pair<std::int64_t, std::int64_t>>;

ABELE_API Tensor pad(const Tensor& t, const PadWidths& pad_width, Number value = 0,
                     Location where = {});

}  // namespace abele::ops
