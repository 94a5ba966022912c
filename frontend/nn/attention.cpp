#include "abele/nn/attention.h"

#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "abele/ops.h"
#include "abele/subscript.h"
#include "frontend/nn/affine.h"

namespace abele::nn {
namespace {

using detail::Call;

constexpr std::array kSeparateWeights{"q_proj_weight", "k_proj_weight", "v_proj_weight"};

Parameter glorot_matrix(std::int64_t outputs, std::int64_t inputs) {
  const double bound = std::sqrt(6 / static_cast<double>(outputs + inputs));
  return {{outputs, inputs}, init::uniform(-bound, bound)};
}

/// The queries, the keys and the values, each (batch, length, features).
std::vector<Tensor> project(const Module& layer, const Call& call,
                            const std::vector<Tensor>& inputs) {
  const auto stacked = detail::tensor_if_any(layer, "in_proj_weight", call.where);
  const auto bias = detail::tensor_if_any(layer, "in_proj_bias", call.where);
  for (const Tensor& input : inputs) {
    call.require(input.rank() == 3, "expected (batch, length, features), got ",
                 detail::describe(input));
  }
  if (stacked && inputs[1].same_as(inputs[0]) && inputs[2].same_as(inputs[0])) {
    return ops::split(detail::affine(call, inputs[0], *stacked, bias), 3, 2);
  }
  std::vector<Tensor> parts;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor weight = stacked ? ops::split(*stacked, 3)[i]
                                  : detail::own(layer, kSeparateWeights.at(i), call.where).tensor();
    parts.push_back(detail::affine(call, inputs[i], weight,
                                   bias ? std::optional(ops::split(*bias, 3)[i]) : std::nullopt));
  }
  return parts;
}

/// True where the key is not later than the query, of which the first is at `start`.
Tensor causal_mask(const Operand& start, std::int64_t queries, std::int64_t keys) {
  return ops::arange(keys) <= ops::expand_dims(ops::arange(queries), 1) + start;
}

Tensor both(const std::optional<Tensor>& mask, const Tensor& other) {
  return mask ? *mask & other : other;
}

/// In the form that `ops::attention` takes.
std::optional<Tensor> mask_of(const AttentionInputs& inputs, const Call& call) {
  for (const std::optional<Tensor>& given : {inputs.mask, inputs.key_mask}) {
    if (given && given->dtype() != bool_)
      call.fail<TypeError>("a mask must be bool, got ", detail::describe(*given));
  }
  std::optional<Tensor> mask = inputs.mask;
  if (mask && mask->rank() == 3) mask = ops::expand_dims(*mask, 1);
  if (!inputs.key_mask) return mask;
  call.require(inputs.key_mask->rank() == 2, "key_mask must be (batch, keys), got ",
               detail::describe(*inputs.key_mask));
  return both(mask, ops::expand_dims(ops::expand_dims(*inputs.key_mask, 1), 1));
}

/// Writes `latest` at the cache's position, and gives all that it holds.
Tensor extend(const Tensor& held, const Tensor& position, const Tensor& latest) {
  ops::dynamic_update_(held, position.reshape({1}), ops::cast(latest, held.dtype()),
                       {.axes = {1}, .sizes = {latest.shape()[1]}});
  return ops::cast(held, latest.dtype());
}

/// The fused op never has the weights to drop.
Tensor attend_with_dropout(const Tensor& q, const Tensor& k, const Tensor& v,
                           const ops::AttentionOptions& options, const Dropout& dropout) {
  const Axes heads_first{0, 2, 1, 3};
  const double scale = 1 / std::sqrt(static_cast<double>(q.shape()[3]));
  const Tensor scores =
      ops::matmul(q.transpose(heads_first), k.transpose(Axes{0, 2, 3, 1}), float32) * scale;
  std::optional<Tensor> mask = options.mask;
  if (options.causal)
    mask = both(mask, causal_mask(k.shape()[1] - q.shape()[1], q.shape()[1], k.shape()[1]));
  // Not -inf, which would make NaN of a query that sees no key.
  const Tensor hidden = constant(std::numeric_limits<float>::lowest());
  const Tensor weights =
      mask ? ops::where(*mask, ops::softmax(ops::where(*mask, scores, hidden)), constant(0.0))
           : ops::softmax(scores);
  return ops::matmul(ops::cast(dropout(weights), v.dtype()), v.transpose(heads_first))
      .transpose(heads_first);
}

}  // namespace

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const MultiheadAttentionOptions& options, Location where)
    : heads_(num_heads),
      dropout_(options.dropout, where),
      out_proj_(Call{"MultiheadAttention", where}.positive("embed_dim", embed_dim), embed_dim,
                {.bias = false}) {
  const Call call{"MultiheadAttention", where};
  call.require(embed_dim % call.positive("num_heads", num_heads) == 0, embed_dim,
               " features cannot be divided among ", num_heads, " heads");
  const std::array widths{embed_dim, call.positive("kdim", options.kdim.value_or(embed_dim)),
                          call.positive("vdim", options.vdim.value_or(embed_dim))};
  if (widths[1] == embed_dim && widths[2] == embed_dim) {
    add("in_proj_weight", glorot_matrix(3 * embed_dim, embed_dim));
  } else {
    for (std::size_t i = 0; i < widths.size(); ++i)
      add(kSeparateWeights.at(i), glorot_matrix(embed_dim, widths.at(i)));
  }
  if (options.bias) {
    add("in_proj_bias", Parameter({3 * embed_dim}, init::constant(0)));
    out_proj_.add("bias", Parameter({embed_dim}, init::constant(0)));
  }
  add("out_proj", out_proj_);
}

Tensor MultiheadAttention::operator()(const Tensor& query, const AttentionInputs& inputs,
                                      Location where) const {
  const LocationScope blame(where);
  const Tensor key = inputs.key.value_or(query);
  std::vector<Tensor> parts =
      project(*this, {"MultiheadAttention", where}, {query, key, inputs.value.value_or(key)});
  for (Tensor& part : parts) {
    const Shape shape = part.shape();
    part = part.reshape({shape[0], shape[1], heads_, shape[2] / heads_});
  }
  const Tensor& q = parts[0];
  Tensor& k = parts[1];
  Tensor& v = parts[2];

  ops::AttentionOptions options{.mask = mask_of(inputs, {"MultiheadAttention", where}),
                                .causal = inputs.causal && !inputs.cache};
  if (const auto& cache = inputs.cache) {
    const Tensor position = ops::cast(cache->position, int32).reshape({});
    k = extend(cache->keys, position, k);
    v = extend(cache->values, position, v);
    options.mask = both(options.mask, causal_mask(position, q.shape()[1], k.shape()[1]));
  }
  const Tensor mixed = dropout_.is_active() ? attend_with_dropout(q, k, v, options, dropout_)
                                            : ops::attention(q, k, v, options);
  return out_proj_(mixed.reshape(query.shape()), where);
}

}  // namespace abele::nn
