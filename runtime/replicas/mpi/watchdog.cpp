#include "runtime/replicas/mpi/watchdog.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stop_token>
#include <utility>

namespace abele::runtime::mpi {
namespace {

// Decades, and still far from overflowing the clock.
constexpr double kLongestSeconds = 1e9;

void watch(const std::stop_token& stop, double seconds, const std::string& message) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(
      lock, stop, std::chrono::duration<double>(std::min(seconds, kLongestSeconds)),
      [] { return false; });
  if (stop.stop_requested()) return;
  std::fputs(message.c_str(), stderr);
  // Exit handlers are not safe while the guarded thread runs.
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

Watchdog::Watchdog(double seconds, std::string message)
    : thread_(watch, seconds, std::move(message)) {}

}  // namespace abele::runtime::mpi
