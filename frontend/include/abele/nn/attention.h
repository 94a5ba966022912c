#pragma once

#include <cstdint>
#include <optional>

#include "abele/export.h"
#include "abele/nn/layers.h"
#include "abele/nn/module.h"

namespace abele::nn {

struct MultiheadAttentionOptions {
  /// Of the attention weights. While it drops, the scores are stored whole.
  double dropout = 0;
  bool bias = true;
  /// The features of what gives the keys and the values. If either is not `embed_dim`, there are
  /// "q_proj_weight", "k_proj_weight" and "v_proj_weight" in place of "in_proj_weight".
  std::optional<std::int64_t> kdim;
  std::optional<std::int64_t> vdim;
};

/// The keys and values of the positions before `position`, an integer of one element.
struct KeyValueCache {
  /// Each is (batch, most positions, heads, size), is written in place, and must start finite.
  Tensor keys;
  Tensor values;
  Tensor position;
};

struct AttentionInputs {
  /// What gives the keys, and what gives the values. By default each is the one before it.
  std::optional<Tensor> key;
  std::optional<Tensor> value;
  /// True where a query may attend, which is the reverse of PyTorch's. It is (queries, keys),
  /// (batch, queries, keys) or (batch, heads, queries, keys).
  std::optional<Tensor> mask;
  /// Likewise, of (batch, keys).
  std::optional<Tensor> key_mask;
  bool causal = false;
  /// The queries continue what it holds, and are added to it. None sees a later one.
  std::optional<KeyValueCache> cache;
};

/// Of (batch, length, features).
class ABELE_API MultiheadAttention : public Module {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                     const MultiheadAttentionOptions& options = {}, Location where = {});
  Tensor operator()(const Tensor& query, const AttentionInputs& inputs = {},
                    Location where = {}) const;

  const Linear& out_proj() const { return out_proj_; }

 private:
  std::int64_t heads_;
  Dropout dropout_;
  Linear out_proj_;
};

}  // namespace abele::nn
