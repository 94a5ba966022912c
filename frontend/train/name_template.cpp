#include "frontend/train/name_template.h"

#include <cmath>
#include <regex>

#include "absl/strings/str_format.h"
#include "runtime/fail.h"
#include "runtime/float_text.h"

namespace abele::train::detail {
namespace {

std::string format_value(double value, bool is_integer, const std::string& spec) {
  static const std::regex kSpec(R"((\+?0?\d{0,2})(\.\d{1,2})?([defg]?))");
  std::smatch parts;
  if (!std::regex_match(spec, parts, kSpec)) {
    fail<ValueError>("'", spec, "' is no format such as 03d, .2f or .1e");
  }
  const std::string type = parts[3];
  if (type == "d" && (!is_integer || parts[2].matched))
    fail<ValueError>("'", spec, "' is not for a float");
  if (spec.empty() && !is_integer) return float_text(value);
  const bool is_whole = is_integer && !parts[2].matched && (type.empty() || type == "d");
  const std::string format =
      "%" + parts[1].str() + (is_whole ? ".0f" : parts[2].str() + (type.empty() ? "g" : type));
  std::string text;
  // Python gives NaN no sign.
  const double number = std::isnan(value) ? std::abs(value) : value;
  (void)absl::FormatUntyped(&text, absl::UntypedFormatSpec(format), {absl::FormatArg(number)});
  return text;
}

std::string format_field(const std::string& field, const Progress& progress, bool inserts_keys) {
  const std::size_t colon = field.find(':');
  const std::string key = field.substr(0, colon);
  const std::string spec = colon == std::string::npos ? "" : field.substr(colon + 1);
  if (key.empty()) fail<ValueError>("a field has no key");
  const auto metric = progress.metrics.find(key);
  const bool is_float = key != "epoch" && key != "step" && metric != progress.metrics.end();
  const auto count = static_cast<double>(key == "epoch"  ? progress.epoch
                                         : key == "step" ? progress.step
                                                         : 0);
  return (inserts_keys ? key + "=" : "") +
         format_value(is_float ? metric->second : count, !is_float, spec);
}

}  // namespace

std::string expand_name(std::string_view pattern, const Progress& progress, bool inserts_keys) {
  return explained(join("in the filename '", pattern, "', "), [&] {
    std::string name;
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      const char letter = pattern[i];
      if (letter != '{' && letter != '}') {
        name += letter;
      } else if (pattern.substr(i + 1).starts_with(letter)) {
        name += pattern[++i];
      } else {
        const std::size_t end = pattern.find_first_of("{}", i + 1);
        if (letter == '}' || end == std::string_view::npos || pattern[end] == '{') {
          fail<ValueError>("a brace has no partner");
        }
        name +=
            format_field(std::string(pattern.substr(i + 1, end - i - 1)), progress, inserts_keys);
        i = end;
      }
    }
    return name;
  });
}

}  // namespace abele::train::detail
