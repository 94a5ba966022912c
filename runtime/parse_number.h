#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <system_error>

namespace abele::runtime {

/// The whole of `text` as a decimal number.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(value)
                                                                   : std::nullopt;
}

}  // namespace abele::runtime
