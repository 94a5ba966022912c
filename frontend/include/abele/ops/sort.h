#pragma once

#include <cstdint>
#include <utility>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

// Indices are int32. Of equal elements, the earlier comes first.

struct ArgOptions {
  std::int64_t dim = 0;
  /// Keeps `dim`, with size 1.
  bool keepdim = false;
};

/// The index of the first NaN, or else of the extreme.
ABELE_API Tensor argmax(const Tensor& t, const ArgOptions& options = {}, Location where = {});
ABELE_API Tensor argmin(const Tensor& t, const ArgOptions& options = {}, Location where = {});

/// NaN counts as the greatest value, here and below.
ABELE_API Tensor sort(const Tensor& t, std::int64_t axis = -1, Location where = {});
ABELE_API Tensor argsort(const Tensor& t, std::int64_t axis = -1, Location where = {});

struct TopkOptions {
  std::int64_t axis = -1;
  bool largest = true;
  /// False allows any order, though the results are sorted at present.
  bool sorted = true;
};

/// The `k` extreme values along an axis, and their indices.
ABELE_API std::pair<Tensor, Tensor> topk(const Tensor& t, std::int64_t k,
                                         const TopkOptions& options = {}, Location where = {});

}  // namespace abele::ops
