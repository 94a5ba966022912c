#pragma once

#include <cstdint>
#include <optional>

#include "abele/replica_grouping.h"
#include "abele/shape.h"
#include "frontend/errors.h"
#include "llvm/Support/MathExtras.h"

// The rules that grouped variables and the buffers for their shards have in common.
namespace abele::detail {

/// The shape of one group's part of host data, whose first axis counts the groups if there are
/// several.
inline Shape shape_per_group(const Blame& blame, const Shape& on_host,
                             const ReplicaGrouping& grouping) {
  if (grouping.num_groups() == 1) return on_host;
  if (on_host.empty() || on_host.front() != grouping.num_groups()) {
    blame.reject<ValueError>("the first axis must count the {0} groups, but the shape is {1}",
                             grouping.num_groups(), to_string(on_host));
  }
  return {on_host.begin() + 1, on_host.end()};
}

/// `shard_over`, or by default as many shards as a group can share.
inline std::int64_t shard_count(const Blame& blame, const ReplicaGrouping& grouping,
                                std::optional<std::int64_t> shard_over) {
  const std::int64_t members = grouping.const_rg().group_size();
  const std::int64_t count = shard_over.value_or(members);
  if (count < 1 || members % count != 0) {
    blame.fail<ValueError>("shard_over must divide the group size {0}{1}, got {2}", members,
                           grouping.is_const() ? "" : " of the grouping's const_rg", count);
  }
  return count;
}

inline std::int64_t shard_size(std::int64_t elements, std::int64_t shards) {
  return llvm::divideCeilSigned(elements, shards);
}

}  // namespace abele::detail
