#pragma once

#include <utility>

namespace abele {

/// A graph-building function with state, such as the inputs that it declared:
///
///     struct Linear : abele::Module<Linear> {
///       std::optional<Tensor> w;
///       Tensor build(const Tensor& x, int64_t width) { ... }
///     };
template <typename Derived>
class Module {
 public:
  template <typename... Args>
  decltype(auto) operator()(Args&&... args) {
    return static_cast<Derived*>(this)->build(std::forward<Args>(args)...);
  }

 private:
  Module() = default;
  friend Derived;
};

}  // namespace abele
