#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "frontend/python/binding.h"

namespace abele::python {

/// The C++ guards of the `with` blocks that this thread is inside.
template <typename Scope>
struct OpenScopes {
  template <typename Argument>
  static void enter(const Argument& argument) {
    // Made first, so that the library's own thread-local state is the older and outlives `stack`.
    auto scope = std::make_unique<Scope>(argument);
    stack().push_back(std::move(scope));
  }

  static void exit() {
    if (stack().empty()) fail<RuntimeError>("__exit__", "this thread did not enter the block");
    stack().pop_back();
  }

 private:
  static std::vector<std::unique_ptr<Scope>>& stack() {
    thread_local std::vector<std::unique_ptr<Scope>> scopes;
    return scopes;
  }
};

}  // namespace abele::python
