#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>

namespace abele {

/// As Python prints a float: "0.001", "3.0", "1e-05", "nan".
inline std::string float_text(double value) {
  if (std::isnan(value)) return "nan";
  const double size = std::abs(value);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> letters{};
  std::string text(letters.data(), std::to_chars(letters.begin(), letters.end(), value,
                                                 is_fixed ? std::chars_format::fixed
                                                          : std::chars_format::scientific)
                                       .ptr);
  return is_fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

}  // namespace abele
