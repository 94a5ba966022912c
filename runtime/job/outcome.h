#pragma once

#include <stdexcept>
#include <string_view>

#include "runtime/job/config.h"
#include "runtime/job/run.h"

namespace abele::job {

/// Something of the user's has failed, and not the launcher. The message is the failure file's.
class UserFailure : public std::runtime_error {
 public:
  /// `kind` is the contract's name for it.
  UserFailure(std::string_view kind, const Words& command, const Result& result);
};

/// The cause, on a host where nothing has failed by itself.
inline constexpr const char* kFailedElsewhere = "a rank on another host has failed; see its log";

/// Those of an earlier run.
void clear_outcome(const Layout& layout);
void write_success(const Layout& layout);
/// Prints it too. A file that the user's program has written stays.
void write_failure(const Layout& layout, std::string_view text);

}  // namespace abele::job
