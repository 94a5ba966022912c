#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

// As in ONNX: `t` is (batch, channels, ...) with one to three spatial axes. A list has an entry for
// each spatial axis, or for padding all beginnings and then all ends. An empty one is the default.
namespace abele::ops {

struct PoolOptions {
  /// By default 1, and not the size of the kernel.
  std::vector<std::int64_t> stride;
  std::vector<std::int64_t> padding;
  /// Zeros around the result.
  std::vector<std::int64_t> out_pads;
  std::vector<std::int64_t> dilation;
  /// Spaces the elements of `t` apart, with padding between them.
  std::vector<std::int64_t> in_dilations;
  /// As the `pad_type` of `conv`.
  std::string auto_pad = "not_set";
  /// Keeps a last window that overhangs the end, unless it starts in the padding.
  bool ceil_mode = false;
};

/// The mean of each window. Padding does not count.
ABELE_API Tensor average_pool(const Tensor& t, const std::vector<std::int64_t>& kernel_size,
                              const PoolOptions& options = {}, Location where = {});

/// The largest element of each window, or NaN if there is one.
ABELE_API Tensor max_pool(const Tensor& t, const std::vector<std::int64_t>& kernel_size,
                          const PoolOptions& options = {}, Location where = {});

}  // namespace abele::ops
