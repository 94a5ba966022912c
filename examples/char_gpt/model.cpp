#include "model.h"

#include <string>

#include "abele/ops.h"

namespace char_gpt {

using namespace abele;

Block::Block(const Sizes& sizes, double dropout)
    : attention_norm_(add("attention_norm", nn::LayerNorm(sizes.width))),
      attention_(add("attention", nn::MultiheadAttention(sizes.width, sizes.heads))),
      mlp_(add("mlp",
               nn::Sequential(nn::LayerNorm(sizes.width), nn::Linear(sizes.width, 4 * sizes.width),
                              ops::gelu, nn::Linear(4 * sizes.width, sizes.width)))),
      dropout_(dropout) {}

Tensor Block::operator()(Tensor x, const std::optional<nn::KeyValueCache>& cache) const {
  x = x + dropout_(attention_(attention_norm_(x), {.causal = true, .cache = cache}));
  return x + dropout_(mlp_(x));
}

Gpt::Gpt(const Characters& alphabet, const Sizes& sizes, double dropout)
    : sizes_(sizes),
      tokens_(add("tokens", nn::Embedding(std::ssize(alphabet), sizes.width))),
      positions_(add("positions", nn::Embedding(sizes.context, sizes.width))),
      norm_(add("norm", nn::LayerNorm(sizes.width))),
      head_(add("head", nn::Linear(sizes.width, std::ssize(alphabet)))) {
  add("alphabet", nn::Parameter::state(alphabet));
  const nn::Module blocks = add("blocks", nn::Module());
  for (std::int64_t layer = 0; layer < sizes.layers; ++layer) {
    blocks_.push_back(blocks.add(std::to_string(layer), Block(sizes, dropout)));
  }
}

Tensor Gpt::operator()(const Tensor& tokens, const std::vector<nn::KeyValueCache>& caches) const {
  const Tensor places = ops::arange(tokens.shape().back());
  Tensor x =
      tokens_(tokens) + positions_(caches.empty() ? places : places + caches.front().position);
  for (std::size_t layer = 0; layer < blocks_.size(); ++layer) {
    x = nn::call_block(blocks_[layer], x,
                       caches.empty() ? std::nullopt : std::optional(caches[layer]));
  }
  return head_(norm_(x));
}

}  // namespace char_gpt
