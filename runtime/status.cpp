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

}  // namespace abele
