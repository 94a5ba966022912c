#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "frontend/errors.h"

namespace abele::detail {

/// What `given`, the value of the parameter `name`, stands for. Throws ValueError if nothing.
template <typename Meaning>
Meaning choose(const Blame& blame, std::string_view name, std::string_view given,
               std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
  std::string known;
  for (const auto& [word, meaning] : choices) {
    if (word == given) return meaning;
    known.append(known.empty() ? "'" : ", '").append(word).append("'");
  }
  blame.fail<ValueError>("{0} must be one of {1}, got '{2}'", name, known, given);
}

}  // namespace abele::detail
