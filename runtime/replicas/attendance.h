#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "abele/error.h"
#include "runtime/replicas/collective.h"
#include "runtime/replicas/world.h"

namespace abele::runtime {

/// Replicas failed to meet. Its message names them.
class MeetingError : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

/// One replica's part in one collective.
struct Attendance {
  const World& world;
  std::int64_t replica;
  const Topic& topic;
  /// The user's line.
  std::string_view location;
  /// Rising, and with `replica` among them.
  std::span<const std::int64_t> members;
  /// The inputs, then the results.
  std::span<std::byte* const> buffers;

  /// The members that are in this process.
  std::span<const std::int64_t> local_members() const;
  std::string describe() const;
  /// The same, for a message that has already shown `theirs`.
  std::string describe_beside(std::string_view theirs) const;

  /// `theirs` is what the other would `describe`.
  [[noreturn]] void fail_to_agree(std::int64_t other, std::string_view theirs) const;
  /// `theirs` is empty unless the other is known to be at some collective.
  [[noreturn]] void fail_to_wait(std::string_view other, std::string_view theirs = {}) const;
  /// `what` is "the run" or "its program".
  [[noreturn]] void fail_after_end_of(std::string_view other, std::string_view what) const;
};

}  // namespace abele::runtime
