#pragma once

#include <string_view>
#include <utility>

#include "abele/export.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Where a Status becomes an exception.
namespace abele {

/// Throws ValueError for an invalid argument, IndexError for out of range, MemoryError for
/// exhausted resources, InternalError for an internal error, and RuntimeError for the rest.
[[noreturn]] ABELE_API void raise(const absl::Status& status);

/// How the subject of an index check ends if it is about a float8 op's scale.
inline constexpr std::string_view kScaleSubject = "log2_scale";

/// For a failed index check, whose message is "<subject> <value> is outside ...". Throws ScaleError
/// if the subject is a scale, and otherwise IndexError.
[[noreturn]] ABELE_API void raise_stray_index(std::string_view message);

inline void check(const absl::Status& status) {
  if (!status.ok()) raise(status);
}

template <typename T>
T unwrap(absl::StatusOr<T> result) {
  check(result.status());
  return *std::move(result);
}

}  // namespace abele
