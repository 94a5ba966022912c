#pragma once

#include "abele/export.h"
#include "abele/location.h"
#include "abele/ops/convolution.h"
#include "abele/tensor.h"

// Each op multiplies by 2^log2_scale, where `log2_scale` is an int32 tensor of rank 0. A run in
// which it is outside [-32, 32) throws, unless `IrOptions::check_log2_scale` is off. Gradients pass
// straight through rounding and saturation.
namespace abele::ops {

/// `t`, scaled and rounded to a float8 dtype. An overflow gives NaN, or infinity in float8_e5m2;
/// with `saturate`, a finite number gives the largest value of its sign instead.
ABELE_API Tensor pow2scale_cast_to_fp8(const Tensor& t, const Tensor& log2_scale, DType data_type,
                                       bool saturate = false, Location where = {});

/// The float8 tensor `t`, scaled, as float16 or float32.
ABELE_API Tensor pow2scale_cast_from_fp8(const Tensor& t, const Tensor& log2_scale, DType data_type,
                                         Location where = {});

// The operands of these may be of different float8 dtypes. Sums are float32, and results float16.
ABELE_API Tensor matmul_pow2scaled(const Tensor& lhs, const Tensor& rhs, const Tensor& log2_scale,
                                   Location where = {});
ABELE_API Tensor conv_pow2scaled(const Tensor& t, const Tensor& weight, const Tensor& log2_scale,
                                 const ConvOptions& options = {}, Location where = {});
ABELE_API Tensor conv_transpose_pow2scaled(const Tensor& t, const Tensor& weight,
                                           const Tensor& log2_scale,
                                           const ConvTransposeOptions& options = {},
                                           Location where = {});

}  // namespace abele::ops
