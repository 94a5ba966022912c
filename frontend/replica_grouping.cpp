#include "abele/replica_grouping.h"

#include "abele/ir.h"
#include "frontend/ir_state.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/Sequence.h"
#include "runtime/replicas/grouping.h"

namespace abele {
namespace {

using runtime::Grouping;
using Indices = std::vector<std::int64_t>;

/// The distance between the first two members of the first group.
std::int64_t first_stride(const Grouping& groups) {
  return groups.group_size() == 1 ? 1 : groups.members(0)[1];
}

/// Whether each group of `size` replicas that lie `stride` apart is within one of `groups`.
bool is_refined_by(const Grouping& groups, std::int64_t stride, std::int64_t size) {
  if (groups.replicas() % (stride * size) != 0) return false;
  return llvm::all_of(llvm::seq(groups.replicas()), [&](std::int64_t replica) {
    const std::int64_t leader = replica - replica / stride % size * stride;
    return groups.group_of(replica) == groups.group_of(leader);
  });
}

ReplicaGrouping grouping_of(const std::shared_ptr<detail::IrState>& ir, Grouping groups) {
  return {ir, std::make_shared<const Grouping>(std::move(groups))};
}

}  // namespace

Ir ReplicaGrouping::ir() const { return Ir(ir_); }
Indices ReplicaGrouping::assignment() const { return groups_->assignment(); }
std::int64_t ReplicaGrouping::group_size() const { return groups_->group_size(); }
std::int64_t ReplicaGrouping::num_groups() const { return groups_->num_groups(); }

bool ReplicaGrouping::is_const() const {
  return is_refined_by(*groups_, first_stride(*groups_), group_size());
}

std::int64_t ReplicaGrouping::stride(Location where) const {
  if (!is_const()) {
    detail::Blame{"stride", where}.fail<NotImplementedError>(
        "the grouping {0} has no constant stride; see const_rg", to_string(assignment()));
  }
  return first_stride(*groups_);
}

ReplicaGrouping ReplicaGrouping::const_rg() const {
  if (is_const()) return *this;
  for (std::int64_t size = group_size() / 2; size > 1; --size) {
    if (group_size() % size != 0) continue;
    // Replica 0 and its neighbour at the stride must share a group.
    for (const std::int64_t stride : groups_->members(0).subspan(1)) {
      if (!is_refined_by(*groups_, stride, size)) continue;
      return grouping_of(ir_, Grouping::strided(groups_->replicas(), stride, size));
    }
  }
  return grouping_of(ir_, Grouping::strided(groups_->replicas(), 1, 1));
}

std::optional<Indices> ReplicaGrouping::to_device_map() const {
  if (is_const()) return std::nullopt;
  const ReplicaGrouping parts = const_rg();
  Indices map(parts.num_groups());
  for (const auto [part, group] : llvm::enumerate(map)) {
    group = groups_->group_of(parts.groups_->members(static_cast<std::int64_t>(part)).front());
  }
  return map;
}

std::optional<Indices> ReplicaGrouping::to_host_map() const {
  if (is_const()) return std::nullopt;
  const ReplicaGrouping parts = const_rg();
  Indices map(num_groups());
  for (const auto [group, part] : llvm::enumerate(map)) {
    part = parts.groups_->group_of(groups_->members(static_cast<std::int64_t>(group)).front());
  }
  return map;
}

ReplicaGrouping ReplicaGrouping::transpose() const {
  Indices ranks(groups_->replicas());
  for (const std::int64_t replica : llvm::seq(groups_->replicas())) {
    ranks[replica] = groups_->rank_of(replica);
  }
  return grouping_of(ir_, Grouping(std::move(ranks)));
}

bool ReplicaGrouping::operator==(const ReplicaGrouping& other) const {
  return ir_ == other.ir_ && *groups_ == *other.groups_;
}

std::size_t ReplicaGrouping::hash() const {
  return llvm::hash_combine(ir_.get(), llvm::hash_combine_range(groups_->assignment()));
}

ReplicaGrouping Ir::replica_grouping(const GroupingOptions& options, Location where) const {
  const detail::Blame blame{"replica_grouping", where};
  const std::int64_t replicas = replication_factor();
  const std::int64_t stride = options.stride;
  if (stride < 1 || replicas % stride != 0) {
    blame.fail<ValueError>("the stride must divide the {0} replicas, got {1}", replicas, stride);
  }
  const std::int64_t size = options.group_size.value_or(replicas / stride);
  if (size < 1 || replicas / stride % size != 0) {
    blame.fail<ValueError>("{0} replicas do not divide into groups of size {1} and stride {2}",
                           replicas, size, stride);
  }
  return grouping_of(state_, Grouping::strided(replicas, stride, size));
}

ReplicaGrouping Ir::replica_grouping_from_assignments(const Indices& assignment,
                                                      Location where) const {
  const detail::Blame blame{"replica_grouping_from_assignments", where};
  if (std::ssize(assignment) != replication_factor()) {
    blame.fail<ValueError>("expected a group for each of the {0} replicas, got {1}",
                           replication_factor(), assignment.size());
  }
  try {
    return grouping_of(state_, Grouping(assignment));
  } catch (const ValueError& error) {
    blame.fail<ValueError>("{0}", error.what());
  }
}

}  // namespace abele
