#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "abele/nn/mode.h"
#include "abele/nn/module.h"

namespace abele::nn {

/// Calls modules and functions in turn: `Sequential(Linear(8, 4), ops::gelu, Linear(4, 2))`. They
/// are named by their positions. One that holds other modules is called through `call_block`.
class Sequential : public Module {
 public:
  Sequential() = default;
  template <typename Only>
    requires(!std::derived_from<Only, Sequential>)
  explicit Sequential(Only only) {
    append(std::move(only));
  }
  template <typename First, typename Second, typename... Rest>
  Sequential(First first, Second second, Rest... rest) {
    append(std::move(first));
    append(std::move(second));
    (append(std::move(rest)), ...);
  }

  template <typename Layer>
  void append(Layer layer) const {
    bool is_block = false;
    if constexpr (std::derived_from<Layer, Module>) {
      is_block = add(std::to_string(steps_->size()), layer).has_children();
    }
    steps_->push_back([layer = std::move(layer), is_block](const Tensor& x, Location where) {
      const auto call = [&]() -> Tensor {
        if constexpr (std::invocable<const Layer&, const Tensor&, Location>) {
          return layer(x, where);
        } else {
          return layer(x);
        }
      };
      return is_block ? call_block(call) : call();
    });
  }

  Tensor operator()(Tensor x, Location where = {}) const {
    for (const Step& step : *steps_) x = step(x, where);
    return x;
  }

 private:
  using Step = std::function<Tensor(const Tensor&, Location)>;

  std::shared_ptr<std::vector<Step>> steps_ = std::make_shared<std::vector<Step>>();
};

}  // namespace abele::nn
