#include "runtime/status.h"

#include <string>

#include "abele/error.h"

namespace abele {

void raise(const absl::Status& status) {
  const std::string message(status.message());
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument: throw ValueError(message);
    case absl::StatusCode::kOutOfRange: throw IndexError(message);
    case absl::StatusCode::kResourceExhausted: throw MemoryError(message);
    case absl::StatusCode::kInternal: throw InternalError(message);
    default: throw RuntimeError(message);
  }
}

void raise_stray_index(std::string_view message) {
  const std::string_view with_value = message.substr(0, message.find(" is outside "));
  const std::string_view subject = with_value.substr(0, with_value.rfind(' '));
  if (subject.ends_with(kScaleSubject)) throw ScaleError(std::string(message));
  throw IndexError(std::string(message));
}

}  // namespace abele
