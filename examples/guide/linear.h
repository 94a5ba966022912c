#pragma once

#include <cstdint>
#include <vector>

#include <abele/abele.h>

namespace guide {

/// x @ w + b, where the weights are inputs of the graph that it builds.
class Linear : public abele::Module<Linear> {
 public:
  abele::Tensor build(const abele::Tensor& x, std::int64_t out_features) {
    weights_ = {abele::graph_input({x.shape().back(), out_features}, x.dtype(), {.name = "w"}),
                abele::graph_input({out_features}, x.dtype(), {.name = "b"})};
    return abele::ops::matmul(x, weights_[0]) + weights_[1];
  }

  /// Pairs those inputs with a caller's tensors.
  abele::InputsDict bind(const abele::Tensor& w, const abele::Tensor& b) const {
    return {{weights_[0], w}, {weights_[1], b}};
  }

 private:
  std::vector<abele::Tensor> weights_;
};

}  // namespace guide
