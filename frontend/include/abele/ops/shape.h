#pragma once

#include <optional>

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

ABELE_API Tensor broadcast_to(const Tensor& t, const Shape& shape, Location where = {});

}  // namespace abele::ops
