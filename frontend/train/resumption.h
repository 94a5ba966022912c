#pragma once

#include <csignal>
#include <filesystem>
#include <memory>

#include "abele/train/callback.h"

namespace abele::train::detail {

/// While it lives, SIGTERM is only noted, if `is_handled`.
class StopSignal {
 public:
  explicit StopSignal(bool is_handled);
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

 private:
  bool is_handled_;
  struct sigaction before_{};
};

/// Keeps "resume.ckpt" in `folder` up to date. After that signal it saves, and throws Stopped.
std::shared_ptr<Callback> create_resumption(const std::filesystem::path& folder, double seconds);

}  // namespace abele::train::detail
