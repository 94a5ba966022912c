#pragma once

#include <cstdint>

#include "abele/export.h"
#include "abele/nn/module.h"

// Each computes in float32, with its master weights, and gives the dtype of its input.
namespace abele::nn {

struct LayerNormOptions {
  double eps = 1e-5;
  bool bias = true;
};

/// Along the last axis.
class ABELE_API LayerNorm : public Module {
 public:
  explicit LayerNorm(std::int64_t features, const LayerNormOptions& options = {},
                     Location where = {});
  Tensor operator()(const Tensor& x, Location where = {}) const;

 private:
  double eps_;
};

/// Along the last axis.
class ABELE_API RMSNorm : public Module {
 public:
  explicit RMSNorm(std::int64_t features, double eps = 1e-6, Location where = {});
  Tensor operator()(const Tensor& x, Location where = {}) const;

 private:
  double eps_;
};

/// Of (batch, channels, ...).
class ABELE_API GroupNorm : public Module {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, double eps = 1e-5,
            Location where = {});
  Tensor operator()(const Tensor& x, Location where = {}) const;

 private:
  std::int64_t groups_;
  double eps_;
};

struct BatchNormOptions {
  double eps = 1e-5;
  /// The share of a batch in the running statistics.
  double momentum = 0.1;
  /// The statistics are those of all replicas' batches, and not of each one's own.
  bool sync = false;
};

/// Of (batch, channels, ...), with any number of further axes. If `running_mean` is frozen, it
/// trains as it evaluates.
class ABELE_API BatchNorm : public Module {
 public:
  explicit BatchNorm(std::int64_t num_features, const BatchNormOptions& options = {},
                     Location where = {});
  Tensor operator()(const Tensor& x, Location where = {}) const;

 private:
  BatchNormOptions options_;
};

}  // namespace abele::nn
