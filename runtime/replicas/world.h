#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "abele/replication.h"
#include "runtime/fail.h"
#include "runtime/replicas/network.h"

namespace abele::runtime {

/// Where a process's replicas stand among all, and how they wait for the others.
struct World {
  Replication replication;
  /// Null if all replicas are in this process.
  Network* network = nullptr;
  /// The longest that a replica waits for another.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
  /// Whether each thread has a core to itself, and so may spin a little before it sleeps.
  bool may_spin = false;

  /// For messages: "replica 5", or with several processes "replica 5 (rank 2)".
  std::string name(std::int64_t replica) const {
    if (network == nullptr) return join("replica ", replica);
    return join("replica ", replica, " (rank ", replica / replication.local, ")");
  }

  /// Gives way to a condition that is about to hold, before the caller pays for sleeping on it.
  template <typename Condition>
  void spin_until(const Condition& holds) const {
    // A few times what it costs to sleep and be woken.
    constexpr std::chrono::microseconds kLongestSpin(200);
    if (!may_spin) return;
    const auto end = std::chrono::steady_clock::now() + kLongestSpin;
    while (!holds() && std::chrono::steady_clock::now() < end) {
    }
  }
};

/// Throws RuntimeError if an earlier failure has parted this process from the others.
inline void require_in_step(const World& world) {
  if (world.network != nullptr && world.network->is_abandoned()) {
    fail<RuntimeError>(
        "rank ", world.replication.process(),
        " is out of step with the others after an earlier failure; the job must end");
  }
}

/// How often a sleeping thread looks for a request to stop, and at the time.
inline constexpr std::chrono::milliseconds kWakeInterval(10);

}  // namespace abele::runtime
