#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "abele/nn.h"
#include "text.h"

namespace char_gpt {

struct Sizes {
  /// The most characters that the model sees at a time.
  std::int64_t context = 64;
  std::int64_t width = 128;
  std::int64_t layers = 3;
  std::int64_t heads = 4;
};

class Block : public abele::nn::Module {
 public:
  Block(const Sizes& sizes, double dropout);
  abele::Tensor operator()(abele::Tensor x,
                           const std::optional<abele::nn::KeyValueCache>& cache) const;

 private:
  abele::nn::LayerNorm attention_norm_;
  abele::nn::MultiheadAttention attention_;
  abele::nn::Sequential mlp_;
  abele::nn::Dropout dropout_;
};

/// A transformer that predicts each next character. Its alphabet is saved with its weights.
class Gpt : public abele::nn::Module {
 public:
  Gpt(const Characters& alphabet, const Sizes& sizes, double dropout);

  /// From tokens (batch, length) to scores (batch, length, alphabet). With a cache for each layer,
  /// the tokens continue what those hold.
  abele::Tensor operator()(const abele::Tensor& tokens,
                           const std::vector<abele::nn::KeyValueCache>& caches = {}) const;

  const Sizes& sizes() const { return sizes_; }

 private:
  Sizes sizes_;
  abele::nn::Embedding tokens_;
  abele::nn::Embedding positions_;
  std::vector<Block> blocks_;
  abele::nn::LayerNorm norm_;
  abele::nn::Linear head_;
};

}  // namespace char_gpt
