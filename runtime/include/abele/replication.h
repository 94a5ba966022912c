#pragma once

#include <cstdint>

#include "abele/export.h"

namespace abele {

/// How many replicas run a program, and which of them this process has. Every process of a job has
/// the same number of consecutive ones.
struct ABELE_API Replication {
  /// Each replica is a thread, so absurd counts are refused up front.
  static constexpr std::int64_t kMaxLocal = 1024;
  static constexpr std::int64_t kMaxTotal = std::int64_t{1} << 20;

  std::int64_t total = 1;
  std::int64_t local = total;
  /// The index of this process's first replica.
  std::int64_t offset = 0;

  /// What `abele-launch` or `mpirun` gave this process, or else one replica. Throws ValueError if
  /// the environment contradicts itself.
  static Replication from_launcher();

  /// Throws ValueError unless the three numbers fit each other.
  void validate() const;

  std::int64_t processes() const { return total / local; }
  /// This process's rank in the job.
  std::int64_t process() const { return offset / local; }
  bool is_local(std::int64_t replica) const { return replica / local == process(); }

  bool operator==(const Replication&) const = default;
};

}  // namespace abele
