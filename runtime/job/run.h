#pragma once

#include <string>

#include "runtime/job/child.h"

namespace abele::job {

struct Result {
  int status = 0;
  /// The last lines of its standard error.
  std::string errors;
};

/// Runs a command to its end, and passes its output on. When this process is asked to stop, or
/// `stop` can be read, all that the command has started gets SIGTERM and is waited for. This
/// process must have no other child.
Result run(const Command& command, int stop = -1);

}  // namespace abele::job
