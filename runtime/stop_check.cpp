#include "runtime/stop_check.h"

#include <ctime>

#include "runtime/fail.h"

namespace abele::runtime {
namespace {

// Python's poll waits for the GIL, which can take 5 ms. Much more than this and Ctrl-C feels slow.
constexpr std::chrono::milliseconds kPollInterval(40);

// Several times cheaper than std::chrono::steady_clock.
std::chrono::nanoseconds coarse_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void StopCheck::operator()() {
  if (interrupted_ != nullptr && *interrupted_) throw Interrupted();
  if (token_.stop_requested() || (poll_ && poll_is_due() && poll_())) {
    fail<RuntimeError>("the run was stopped");
  }
}

bool StopCheck::poll_is_due() {
  const std::chrono::nanoseconds now = coarse_now();
  const bool due = next_poll_ && now >= *next_poll_;
  if (due || !next_poll_) next_poll_ = now + kPollInterval;
  return due;
}

}  // namespace abele::runtime
