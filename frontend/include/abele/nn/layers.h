#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/nn/module.h"
#include "abele/ops/convolution.h"

// Each layer has the parameters of its PyTorch namesake, with their names, shapes and initialisers.
namespace abele::nn {

struct LinearOptions {
  bool bias = true;
};

/// x weight' + bias, along the last axis.
class ABELE_API Linear : public Module {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {},
         Location where = {});
  Tensor operator()(const Tensor& x, Location where = {}) const;
};

struct EmbeddingOptions {
  /// This row starts as zeros, and gets no gradient.
  std::optional<std::int64_t> padding_idx;
};

/// The rows of `weight` at some indices.
class ABELE_API Embedding : public Module {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
            const EmbeddingOptions& options = {}, Location where = {});
  Tensor operator()(const Tensor& indices, Location where = {}) const;

 private:
  std::optional<std::int64_t> padding_idx_;
};

/// One number for all spatial axes, or one for each.
struct PerAxis {
  std::vector<std::int64_t> values;

  PerAxis(std::int64_t value) : values{value} {}
  PerAxis(std::initializer_list<std::int64_t> values) : values(values) {}
  PerAxis(std::vector<std::int64_t> values) : values(std::move(values)) {}
};

struct ConvOptions {
  PerAxis stride = 1;
  /// The zeros on either side.
  PerAxis padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

/// Of (batch, channels, ...).
class ABELE_API Conv : public Module {
 public:
  Tensor operator()(const Tensor& x, Location where = {}) const;

 protected:
  Conv(int axes, std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
       const ConvOptions& options, Location where);

 private:
  ops::ConvOptions options_;
};

template <int kAxes>
class ConvNd : public Conv {
 public:
  ConvNd(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
         const ConvOptions& options = {}, Location where = {})
      : Conv(kAxes, in_channels, out_channels, kernel_size, options, where) {}
};

using Conv1d = ConvNd<1>;
using Conv2d = ConvNd<2>;

/// In training, zeroes each element with probability `p`, and divides the others by 1 - p.
class ABELE_API Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5, Location where = {});
  Tensor operator()(const Tensor& x, Location where = {}) const;

  bool is_active() const;

 private:
  double p_;
};

}  // namespace abele::nn
