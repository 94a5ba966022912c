#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "abele/replication.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/parse_number.h"

// The environment variables that tell a process its place in a job. This is all in the header,
// because abele-launch does not link the runtime.
namespace abele::runtime {

struct LaunchVariable {
  const char* name;
  std::int64_t least;

  /// Nothing if it is unset or empty. Throws ValueError if it holds no fitting number.
  std::optional<std::int64_t> read() const {
    const std::optional<std::string> text = environment(name);
    if (!text) return std::nullopt;
    const std::optional value = parse_number<std::int64_t>(*text);
    if (!value || *value < least || *value > Replication::kMaxTotal) {
      fail<ValueError>(name, " must be a whole number from ", least, " to ", Replication::kMaxTotal,
                       ", but is '", *text, "'");
    }
    return value;
  }
};

// Set by abele-launch.
inline constexpr LaunchVariable kTotalReplicas{"POPDIST_NUM_TOTAL_REPLICAS", 1};
inline constexpr LaunchVariable kLocalReplicas{"POPDIST_NUM_LOCAL_REPLICAS", 1};
inline constexpr LaunchVariable kReplicaOffset{"POPDIST_REPLICA_INDEX_OFFSET", 0};
inline constexpr LaunchVariable kIpusPerReplica{"POPDIST_NUM_IPUS_PER_REPLICA", 1};
inline constexpr LaunchVariable kInstanceOnHost{"POPDIST_LOCAL_INSTANCE_INDEX", 0};

// Set by Open MPI's mpirun.
inline constexpr LaunchVariable kRanks{"OMPI_COMM_WORLD_SIZE", 1};
inline constexpr LaunchVariable kRank{"OMPI_COMM_WORLD_RANK", 0};
inline constexpr LaunchVariable kRanksOnHost{"OMPI_COMM_WORLD_LOCAL_SIZE", 1};
inline constexpr LaunchVariable kRankOnHost{"OMPI_COMM_WORLD_LOCAL_RANK", 0};

}  // namespace abele::runtime
