#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "runtime/job/child.h"
#include "runtime/job/config.h"

namespace abele::job {

/// How long one host waits for another to have its code and packages.
inline constexpr std::chrono::hours kLongestStart{1};

/// The hosts that run the program together with this one, which may be alone.
class Cluster {
 public:
  /// Waits until all their names resolve.
  explicit Cluster(const Config& config);

  /// That of the whole job, even if this host runs alone.
  const std::string& master() const { return master_; }
  std::size_t hosts() const { return hosts_.size(); }
  /// Whether this host starts the ranks.
  bool leads() const { return own_ == 0; }
  /// Whether mpirun needs ssh. It does not if all hosts are this machine, by their addresses.
  bool spans_machines() const { return spans_machines_; }
  std::int64_t own_ranks() const { return ranks_on(own_); }
  /// Where this host's ranks find their launcher.
  std::string own_channel() const { return channel_of(own_); }

  /// What lets a program find the master, and keeps NCCL to the job's network.
  Variables variables() const;
  /// Waits until each other host takes ssh connections.
  void await_workers() const;
  /// Starts all ranks on all hosts.
  Command launch_command() const;

 private:
  std::int64_t ranks_on(std::size_t host) const;
  std::string channel_of(std::size_t host) const;

  const Config& config_;
  Words hosts_;
  std::string master_;
  std::size_t own_;
  Words addresses_;
  bool spans_machines_ = false;
  std::int64_t ranks_;
};

}  // namespace abele::job
