#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "runtime/signature.h"

namespace abele::runtime {

/// All of a `custom_call` that is the same in each run.
struct CustomOp {
  using Attribute = std::variant<std::vector<std::int64_t>, std::vector<double>, std::string>;

  std::string kernel;
  std::string location;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  std::map<std::string, Attribute> attributes;
};

}  // namespace abele::runtime
