#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "abele/replication.h"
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

  /// Tells the programs that use one network apart. It is the same in every process.
  std::uint64_t program = 0;

  /// For messages: "replica 5", or with several processes "replica 5 (rank 2)".
  std::string name(std::int64_t replica) const;

  /// To be held for a run or a download, since the network would confuse the messages of two.
  /// Throws RuntimeError if an earlier failure has parted this process from the others.
  std::unique_lock<std::mutex> take_turn() const;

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

/// How often a sleeping thread looks for a request to stop, and at the time.
inline constexpr std::chrono::milliseconds kWakeInterval(10);

}  // namespace abele::runtime
