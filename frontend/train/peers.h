#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "abele/replication.h"

namespace abele::train::detail {

/// Lets the hosts' sides of a job's processes agree. All must make the same calls.
class Peers {
 public:
  Peers(const Replication& replication, std::optional<double> timeout);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  bool any(bool own) const { return greatest(own ? 1 : 0) != 0; }
  /// Gives the `bytes` of process 0.
  std::string broadcast(std::string bytes) const;

 private:
  struct Programs;

  std::int64_t greatest(std::int64_t own) const;

  bool is_first_;
  /// Null if there is one process.
  std::unique_ptr<Programs> programs_;
};

}  // namespace abele::train::detail
