#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>

#include "abele/error.h"
#include "abele/export.h"

namespace abele::runtime {

/// Ends the run of one replica because another has failed.
class ABELE_API Interrupted : public RuntimeError {
 public:
  Interrupted() : RuntimeError("another replica has failed") {}
};

/// Asks, as often as a loop makes a trip, whether one run should end early.
class ABELE_API StopCheck {
 public:
  /// It refers to both. `poll` may be empty.
  StopCheck(const std::stop_token& token, const std::function<bool()>& poll)
      : token_(token), poll_(poll) {}

  /// From now on it throws Interrupted if `flag` is set.
  void watch(const std::atomic<bool>& flag) { interrupted_ = &flag; }

  /// Throws RuntimeError if a stop was requested, or if `poll` is due and returns true.
  void operator()();

 private:
  bool poll_is_due();

  const std::stop_token& token_;
  const std::function<bool()>& poll_;
  const std::atomic<bool>* interrupted_ = nullptr;
  std::optional<std::chrono::nanoseconds> next_poll_;
};

}  // namespace abele::runtime
