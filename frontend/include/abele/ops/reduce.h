#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>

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

ABELE_API Tensor sum(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
ABELE_API Tensor mean(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
/// NaN if any element is NaN.
ABELE_API Tensor max(const Tensor& t, const ReduceOptions& options = {}, Location where = {});
ABELE_API Tensor min(const Tensor& t, const ReduceOptions& options = {}, Location where = {});

}  // namespace abele::ops
