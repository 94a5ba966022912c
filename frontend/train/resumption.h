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

  bool has_come() const;

 private:
  bool is_handled_;
  struct sigaction before_{};
};

/// Keeps "resume.ckpt" in `folder` up to date. After that signal it saves, and throws Stopped.
std::shared_ptr<Callback> create_resumption(const std::filesystem::path& folder, double seconds);
/// Does the same at once.
[[noreturn]] void save_and_stop(const Trainer& trainer, const std::filesystem::path& folder);

}  // namespace abele::train::detail
