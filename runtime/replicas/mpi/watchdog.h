#pragma once

#include <string>
#include <thread>

namespace abele::runtime::mpi {

/// Guards calls that cannot be interrupted. If it lives for longer than `seconds`, it prints the
/// message and ends the process with a failure.
class Watchdog {
 public:
  Watchdog(double seconds, std::string message);

 private:
  std::jthread thread_;
};

}  // namespace abele::runtime::mpi
