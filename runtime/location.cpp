#include "abele/location.h"

#include "runtime/fail.h"

namespace abele::detail {
namespace {

bool ends_with_location(std::string_view message) {
  if (!message.ends_with(')')) return false;
  message.remove_suffix(1);
  return message.substr(0, message.find_last_not_of("0123456789") + 1).ends_with(':');
}

}  // namespace

std::string with_location(std::string_view message, Location where) {
  if (where.file.empty() || ends_with_location(message)) return std::string(message);
  return join(message, " (", where.file, ":", where.line, ")");
}

}  // namespace abele::detail
