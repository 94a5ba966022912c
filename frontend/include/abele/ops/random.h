#pragma once

#include <cstdint>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

// Random values are a pure function of a seed, a uint32 tensor of shape (2), which nothing
// advances. Element i comes from Threefry-2x32-20, with the seed as key and i as counter.
namespace abele::ops {

/// Zeroes each element with probability `p`, which is below 1, and divides the others by 1 - p.
ABELE_API Tensor dropout(const Tensor& t, const Tensor& seed_tensor, double p, Location where = {});

/// As `dropout`, with a mask of `shape` that broadcasts to `t`.
ABELE_API Tensor shaped_dropout(const Tensor& t, const Tensor& seed_tensor, const Shape& shape,
                                double ratio, Location where = {});

struct UniformOptions {
  double low = 0;
  double high = 1;
  DType dtype = float32;
};

/// Floats from `low` up to, but not including, `high`.
ABELE_API Tensor random_uniform(const Tensor& seed_tensor, const Shape& shape,
                                const UniformOptions& options = {}, Location where = {});

struct NormalOptions {
  double mean = 0;
  double std = 1;
  DType dtype = float32;
};

ABELE_API Tensor random_normal(const Tensor& seed_tensor, const Shape& shape,
                               const NormalOptions& options = {}, Location where = {});

/// `n` seeds whose streams are independent of each other.
ABELE_API std::vector<Tensor> split_random_seed(const Tensor& seed, std::int64_t n = 2,
                                                Location where = {});

}  // namespace abele::ops
