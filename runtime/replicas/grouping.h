#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "abele/export.h"

namespace abele::runtime {

/// A division of all replicas into groups of one size. Members rank by their replica index.
class ABELE_API Grouping {
 public:
  /// Takes the group of each replica. Throws ValueError unless the groups are of one size, and are
  /// numbered from 0 in order of appearance.
  explicit Grouping(std::vector<std::int64_t> assignment);

  /// Groups of `size` replicas that lie `stride` apart. Their product must divide `replicas`.
  static Grouping strided(std::int64_t replicas, std::int64_t stride, std::int64_t size);

  const std::vector<std::int64_t>& assignment() const { return assignment_; }
  std::int64_t replicas() const { return std::ssize(assignment_); }
  std::int64_t group_size() const { return group_size_; }
  std::int64_t num_groups() const { return replicas() / group_size_; }

  std::int64_t group_of(std::int64_t replica) const { return assignment_[replica]; }
  /// The position of `replica` among the members of its group.
  std::int64_t rank_of(std::int64_t replica) const { return ranks_[replica]; }
  std::span<const std::int64_t> members(std::int64_t group) const {
    return std::span(members_).subspan(group * group_size_, group_size_);
  }

  bool operator==(const Grouping& other) const { return assignment_ == other.assignment_; }

 private:
  std::vector<std::int64_t> assignment_;
  std::vector<std::int64_t> ranks_;
  /// Group after group.
  std::vector<std::int64_t> members_;
  std::int64_t group_size_ = 0;
};

}  // namespace abele::runtime
