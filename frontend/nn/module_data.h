#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "abele/nn/lora.h"
#include "abele/nn/module.h"
#include "frontend/nn/checks.h"
#include "frontend/nn/parameter_data.h"

namespace abele::nn::detail {

struct ModuleData : Named {
  using Child = std::shared_ptr<ModuleData>;
  using Member = std::variant<Parameter, Child>;
  /// The layers that can be changed where they stand.
  enum class Kind : std::uint8_t { other, linear, embedding };

  /// Each parameter under each of its paths, in the order of their adding.
  NamedParameters every_path(const std::string& prefix = "") const;
  bool holds(const ModuleData* other) const;

  std::vector<std::pair<std::string, Member>> members;
  Kind kind = Kind::other;
  /// Of a Linear that has an adapter.
  std::optional<LoraOptions> lora;
};

using NamedModules = std::vector<std::pair<std::string, Module>>;

/// Those of these kinds, each once. `root` has the empty path. A pattern must match at least one.
NamedModules layers_matching(const Module& root, const std::vector<ModuleData::Kind>& kinds,
                             const Patterns& patterns, const Call& call);

}  // namespace abele::nn::detail
