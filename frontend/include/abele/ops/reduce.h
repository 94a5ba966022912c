#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

/// One axis, a list of axes, or by default all of them.
struct AxisSelection {
  std::optional<Axes> axes;

  AxisSelection() = default;
  AxisSelection(std::int64_t axis) : axes(Axes{axis}) {}
  AxisSelection(std::initializer_list<std::int64_t> list) : axes(list) {}
  AxisSelection(Axes list) : axes(std::move(list)) {}
};

struct ReduceOptions {
  AxisSelection axis = {};
  /// Keeps each reduced axis, with size 1.
  bool keepdims = false;
};

// Floats of 16 bits are combined in float32, and rounded once.
ABELE_API Tensor sum(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
ABELE_API Tensor mean(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
ABELE_API Tensor prod(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
/// NaN if any element is NaN.
ABELE_API Tensor max(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
ABELE_API Tensor min(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
/// The lower of two middle elements, or NaN if any element is NaN.
ABELE_API Tensor median(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
/// The sum of |t|.
ABELE_API Tensor l1(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
/// The square root of `sumsquare`. At 0 its gradient is 0.
ABELE_API Tensor l2(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
ABELE_API Tensor sumsquare(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
/// log(sum(t)).
ABELE_API Tensor logsum(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
/// log(sum(exp(t))), without overflow.
ABELE_API Tensor logsumexp(const Tensor& t, const ReduceOptions& options = {}, Location where = {});

/// The sum of all squares, as a float32 scalar.
ABELE_API Tensor lamb_square(const Tensor& t, Location where = {});

/// The running total along `dim`.
ABELE_API Tensor cumsum(const Tensor& t, std::int64_t dim = 0, Location where = {});

/// The uint32 counts of the elements below the first level, from each level to the next, and from
/// the last level on, where NaN counts too. The levels must rise.
ABELE_API Tensor histogram(const Tensor& t, const std::vector<double>& levels,
                           bool absolute_of_input, Location where = {});

}  // namespace abele::ops
