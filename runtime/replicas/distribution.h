#pragma once

#include "runtime/replicas/grouping.h"

namespace abele::runtime {

/// How the replicas hold a variable, whose host array has a row for each group.
struct Distribution {
  /// The members of a group start with the same value.
  Grouping groups;
  /// The members of a set hold one value between them. It is flattened, padded with zeros, and cut
  /// into shards of the size that a replica stores, and member k has shard k. Each set lies within
  /// a group. Without sharding, each replica is a set.
  Grouping shard_sets;
  /// Whether a download gives a row for each replica, and not one from the first set of each group.
  bool all_replicas = false;

  /// How many a download gives.
  std::int64_t rows() const { return all_replicas ? groups.replicas() : groups.num_groups(); }
  /// Whether a download has an axis for them.
  bool has_rows() const { return all_replicas || rows() > 1; }

  bool operator==(const Distribution&) const = default;
};

}  // namespace abele::runtime
