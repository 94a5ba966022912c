#pragma once

#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "runtime/fail.h"
#include "runtime/float_text.h"

// JSON for the state in checkpoints.
namespace abele::train::detail {

using Json = nlohmann::json;

/// JSON has no infinity or NaN.
inline Json from_double(double value) {
  return std::isfinite(value) ? Json(value) : Json{{"float", float_text(value)}};
}

inline double to_double(const Json& value) {
  return value.is_object() ? std::strtod(value.at("float").get<std::string>().c_str(), nullptr)
                           : value.get<double>();
}

/// Does `action`, and reports what the JSON library throws as a ValueError.
auto with_json(std::string_view problem, const auto& action) {
  try {
    return action();
  } catch (const Json::exception& error) {
    fail<ValueError>(problem, ": ", error.what());
  }
}

inline std::string to_text(const Json& value) {
  return with_json("a name or a path is not UTF-8", [&] { return value.dump(); });
}

}  // namespace abele::train::detail
