#pragma once

#include <locale>
#include <sstream>
#include <string>
#include <string_view>

#include "abele/error.h"

namespace abele {

/// The end of a message: " (model.py:41)", or nothing if the user's line is unknown.
struct At {
  std::string_view location;

  friend std::ostream& operator<<(std::ostream& out, const At& at) {
    return at.location.empty() ? out : out << " (" << at.location << ")";
  }
};

template <typename... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << parts);
  return message.str();
}

/// Throws `Exception` with the parts joined as its message. Being cold and out of line, it costs
/// the checks on a step's path only their branch.
template <typename Exception, typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Exception(join(parts...));
}

/// Does `action`, and puts `context` before the message of any error.
template <typename Action>
auto explained(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    // Only the message is replaced, so the exception keeps its class.
    error = Error(context + error.what());
    throw;
  }
}

}  // namespace abele
