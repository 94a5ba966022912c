#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

struct InterpolateOptions {
  /// "nearest", "linear" or "cubic".
  std::string mode = "nearest";
  /// "round_prefer_floor", "round_prefer_ceil", "floor" or "ceil".
  std::string nearest_mode = "round_prefer_floor";
  /// "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric" or "tf_crop_and_resize".
  std::string coordinate_transformation_mode = "half_pixel";
};

/// ONNX's Resize, with a factor for every axis. Sizes round down, and sizes and source coordinates
/// are computed in float32.
ABELE_API Tensor interpolate(const Tensor& t,
                             const std::vector<double>& scale_factor = {1, 1, 1, 1},
                             const InterpolateOptions& options = {}, Location where = {});

/// Crops boxes out of `t`, (batch, channels, height, width), and resizes each to `output_size` by
/// averaging `sampling_ratio` squared bilinear samples for each element. A row of `rois` is x1, y1,
/// x2, y2, which `spatial_scale` turns into pixels, with no half-pixel shift.
ABELE_API Tensor roi_align(const Tensor& t, const Tensor& rois, const Tensor& batch_index,
                           const std::vector<std::int64_t>& output_size, double spatial_scale,
                           std::int64_t sampling_ratio, Location where = {});

}  // namespace abele::ops
