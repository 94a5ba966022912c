#include "runtime/job/python_text.h"

#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/float_text.h"

namespace abele::job {
namespace {

/// Looks for what Python would read exactly and this parser would not: a whole number beyond 64
/// bits. It also stops at a depth that would exhaust the stack.
class ExactnessCheck final : public Json::json_sax_t {
 public:
  bool number_float(number_float_t /*value*/, const std::string& text) override {
    return text.find_first_of(".eE") != std::string::npos;
  }
  bool start_object(std::size_t /*size*/) override { return ++depth_ <= kMaxDepth; }
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= kMaxDepth; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  bool key(std::string& /*name*/) override { return true; }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

 private:
  static constexpr int kMaxDepth = 64;

  int depth_ = 0;
};

std::string in_quotes(const std::string& text) {
  const bool has_only_single =
      text.find('\'') != std::string::npos && text.find('"') == std::string::npos;
  const char quote = has_only_single ? '"' : '\'';
  std::string shown(1, quote);
  for (const char letter : text) {
    if (letter == quote || letter == '\\') {
      shown += {'\\', letter};
    } else if (const std::size_t place = std::string_view("\t\n\r").find(letter);
               place != std::string::npos) {
      shown += {'\\', "tnr"[place]};
    } else if (absl::ascii_iscntrl(letter)) {
      absl::StrAppend(&shown, "\\x", absl::Hex(letter, absl::kZeroPad2));
    } else {
      shown += letter;
    }
  }
  return shown + quote;
}

using Notation = std::string (*)(const Json&);

std::string members(const Json& value, Notation text, const char* comma, const char* colon) {
  std::vector<std::string> parts;
  for (const auto& [key, member] : value.items()) {
    parts.push_back(value.is_object() ? text(key) + colon + text(member) : text(member));
  }
  return absl::StrJoin(parts, comma);
}

std::string in_brackets(const Json& value, const std::string& text) {
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

std::string repr(const Json& value) {
  if (value.is_structured()) return in_brackets(value, members(value, repr, ", ", ": "));
  if (value.is_string()) return in_quotes(value.get<std::string>());
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  return value.is_number_float() ? float_text(value.get<double>()) : value.dump();
}

std::string str(const Json& value) {
  return value.is_string() ? value.get<std::string>() : repr(value);
}

std::string compact(const Json& value) {
  if (value.is_structured()) return in_brackets(value, members(value, compact, ",", ":"));
  if (value.is_number_float()) return float_text(value.get<double>());
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

Json decoded(const Json& value) {
  if (!value.is_string()) return value;
  const auto& text = value.get_ref<const std::string&>();
  // The parser would pass over a byte order mark, and end at a zero byte.
  const bool is_plain = !text.starts_with("\xEF\xBB\xBF") && text.find('\0') == std::string::npos;
  ExactnessCheck check;
  return is_plain && Json::sax_parse(text, &check) ? Json::parse(text) : value;
}

std::string argument_text(const Json& value) {
  if (value.is_null()) return "";
  return value.is_object() ? members(value, str, ",", "=") : str(value);
}

std::string variable_text(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : compact(value);
}

}  // namespace abele::job
