#pragma once

#include <optional>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

// Operands are (batch, length, heads, size).
namespace abele::ops {

struct AttentionOptions {
  /// Bool, true where a query may attend. It broadcasts to (batch, heads, queries, keys).
  std::optional<Tensor> mask;
  /// Added to the scaled scores. It broadcasts likewise.
  std::optional<Tensor> bias;
  /// Hides later keys, with the last query at the last key.
  bool causal = false;
  /// By default 1 / sqrt(size).
  std::optional<double> scale;
};

/// softmax(scale * q k + bias) v. Neighbouring heads of `q` share a head of `k` and `v` if those
/// have fewer. A query that may attend to no key gives zeros.
ABELE_API Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                           const AttentionOptions& options = {}, Location where = {});

struct RopeOptions {
  /// Integers that broadcast to (batch, length). By default they count from 0.
  std::optional<Tensor> positions;
  double base = 10000;
  /// Pair i is channels 2i and 2i + 1, in place of i and i + size / 2.
  bool interleaved = false;
  /// The angle of each pair at position 1, in place of the powers of `base`.
  std::optional<std::vector<double>> frequencies;
};

/// Rotary position embedding: turns pair i of channels by position * base^(-2i / size).
ABELE_API Tensor rope(const Tensor& t, const RopeOptions& options = {}, Location where = {});

}  // namespace abele::ops
