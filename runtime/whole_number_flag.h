#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <CLI/CLI.hpp>

#include "runtime/fail.h"
#include "runtime/parse_number.h"

namespace abele {

/// For `CLI::Option::transform`: a decimal number in that range, and nothing else.
inline CLI::Validator whole_number_flag(std::int64_t least, std::int64_t most) {
  const auto check = [=](std::string& text) -> std::string {
    const std::optional value = runtime::parse_number<std::int64_t>(text);
    if (!value || *value < least || *value > most) {
      return join("'", text, "' is not a whole number from ", least, " to ", most);
    }
    // CLI11 would read a leading zero as octal.
    text = std::to_string(*value);
    return {};
  };
  return {check, ""};
}

}  // namespace abele
