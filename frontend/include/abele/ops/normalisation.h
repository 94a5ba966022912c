#pragma once

#include <cstdint>
#include <tuple>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

// Variances are biased. Weights and statistics have rank 1, and may be of any floating-point dtype.
namespace abele::ops {

/// Normalises each group of neighbouring channels of `t`, which is (batch, channels, ...).
ABELE_API Tensor group_norm(const Tensor& t, const Tensor& weight, const Tensor& bias,
                            std::int64_t num_groups, double eps = 1e-5, Location where = {});

/// Normalises along the last axis.
ABELE_API Tensor layer_norm(const Tensor& t, const Tensor& weight, const Tensor& bias,
                            double eps = 1e-5, Location where = {});

/// Divides by the root mean square along the last axis.
ABELE_API Tensor rms_norm(const Tensor& t, const Tensor& weight, double eps = 1e-6,
                          Location where = {});

struct BatchNormOptions {
  double epsilon = 1e-5;
  /// The share of the running statistics that is kept. Inference does not use it.
  double momentum = 0.9;
};

/// Normalises each channel, along axis 1, by the given statistics.
ABELE_API Tensor batch_norm_inference(const Tensor& t, const Tensor& scale, const Tensor& bias,
                                      const Tensor& mean, const Tensor& var,
                                      const BatchNormOptions& options = {}, Location where = {});

/// Normalises each channel by the statistics of this batch. Gives the result, and the next values
/// of the running statistics `mean` and `var`, which it does not overwrite.
ABELE_API std::tuple<Tensor, Tensor, Tensor> batch_norm(const Tensor& t, const Tensor& scale,
                                                        const Tensor& bias, const Tensor& mean,
                                                        const Tensor& var,
                                                        const BatchNormOptions& options = {},
                                                        Location where = {});

}  // namespace abele::ops
