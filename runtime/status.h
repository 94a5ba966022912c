#pragma once

#include <utility>

#include "abele/export.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Where a Status becomes an exception.
namespace abele {

/// Throws ValueError for an invalid argument, IndexError for out of range, MemoryError for
/// exhausted resources, InternalError for an internal error, and RuntimeError for the rest.
[[noreturn]] ABELE_API void raise(const absl::Status& status);

inline void check(const absl::Status& status) {
  if (!status.ok()) raise(status);
}

template <typename T>
T unwrap(absl::StatusOr<T> result) {
  check(result.status());
  return *std::move(result);
}

}  // namespace abele
