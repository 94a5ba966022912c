#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace abele::launch {

using Words = std::vector<std::string>;

struct Flags {
  std::int64_t replicas = 0;
  std::int64_t instances = 0;
  std::int64_t ipus_per_replica = 1;
  Words hosts;
  /// In seconds, as it was typed.
  std::optional<std::string> timeout;
  Words mpirun_arguments;
  /// The ranks whose output is shown. Empty means all.
  std::vector<std::int64_t> shown_ranks;
  bool verbose = false;
  Words command;
};

/// Exits after --help, and with status 2 after a mistake.
Flags parse_flags(const Words& arguments);

}  // namespace abele::launch
