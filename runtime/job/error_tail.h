#pragma once

#include <deque>
#include <string>

#include "runtime/job/descriptor.h"

namespace abele::job {

/// A pipe for a process's standard error, which passes it on and remembers its last lines.
class ErrorTail {
 public:
  ErrorTail();

  /// The end for the process, which can be taken once.
  Descriptor take_inlet() { return std::move(inlet_); }
  /// What to wait on.
  int outlet() const { return outlet_.get(); }
  /// Reads what has come, without waiting.
  void pass_on();
  std::string text() const;

 private:
  Descriptor inlet_;
  Descriptor outlet_;
  /// The start of each. The last is still open.
  std::deque<std::string> lines_{""};
  std::size_t bytes_ = 0;
};

}  // namespace abele::job
