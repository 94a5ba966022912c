#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

// As in ONNX: `t` is (batch, channels, ...) with one to three spatial axes, and there is no bias. A
// list has an entry for each spatial axis, and `padding` has all beginnings and then all ends. A
// list that is empty, or has the default for two axes, means the default for any number.
namespace abele::ops {

struct ConvOptions {
  std::vector<std::int64_t> stride = {1, 1};
  std::vector<std::int64_t> padding = {0, 0, 0, 0};
  std::vector<std::int64_t> dilation = {1, 1};
  std::int64_t groups = 1;
  /// "not_set" uses `padding`, and "valid" none. With "same_upper" and "same_lower" only the stride
  /// changes the sizes, and an odd element of padding goes to the end or to the beginning.
  std::string pad_type = "not_set";
};

/// `weight` is (output channels, channels / groups, ...).
ABELE_API Tensor conv(const Tensor& t, const Tensor& weight, const ConvOptions& options = {},
                      Location where = {});

struct ConvTransposeOptions {
  std::vector<std::int64_t> stride = {1, 1};
  std::vector<std::int64_t> padding = {0, 0, 0, 0};
  std::vector<std::int64_t> dilation = {1, 1};
  std::int64_t groups = 1;
  std::string pad_type = "not_set";
  /// More elements at the end of each spatial axis.
  std::vector<std::int64_t> output_padding;
  /// The result's spatial sizes, or its whole shape. It decides the padding.
  std::vector<std::int64_t> output_shape;
};

/// The gradient of `conv` for its input. `weight` is (channels, output channels / groups, ...).
ABELE_API Tensor conv_transpose(const Tensor& t, const Tensor& weight,
                                const ConvTransposeOptions& options = {}, Location where = {});

}  // namespace abele::ops
