#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "abele/nn/parameter.h"
#include "abele/session.h"

namespace abele::nn::detail {

/// A place in a tree of modules.
struct Named {
  std::string path() const;

  /// The first module that took it.
  std::weak_ptr<const Named> parent;
  std::string name;
};

struct ParameterData : Named {
  /// A variable whose value is newer than the host's.
  struct Home {
    Session session;
    Tensor variable;
  };

  Shape shape;
  DType dtype = float32;
  bool is_state = false;
  bool is_frozen = false;
  Storage storage;

  /// Without this or a home, the initialiser has yet to run.
  std::optional<SharedArray> value;
  std::optional<Home> home;
  Initialiser initialiser;
  std::uint64_t seed = 0;
  /// Grows whenever the value changes.
  std::uint64_t version = 0;
};

/// Throws what `set_value` would for that value.
void require_fit(const Parameter& parameter, const HostView& value, std::string_view name);

}  // namespace abele::nn::detail
