#include "runtime/replicas/grouping.h"

#include <utility>

#include "runtime/fail.h"

namespace abele::runtime {

Grouping::Grouping(std::vector<std::int64_t> assignment) : assignment_(std::move(assignment)) {
  if (assignment_.empty()) fail<ValueError>("the assignment is empty");
  std::vector<std::int64_t> sizes;
  for (const std::int64_t group : assignment_) {
    if (group < 0 || group > std::ssize(sizes)) {
      fail<ValueError>("groups must be numbered from 0 in order of appearance, but replica ",
                       ranks_.size(), " is in group ", group);
    }
    if (group == std::ssize(sizes)) sizes.push_back(0);
    ranks_.push_back(sizes[group]++);
  }
  group_size_ = sizes.front();
  for (std::size_t group = 1; group < sizes.size(); ++group) {
    if (sizes[group] == group_size_) continue;
    fail<ValueError>("groups must be of one size, but group 0 has ", group_size_,
                     " replicas and group ", group, " has ", sizes[group]);
  }
  members_.resize(assignment_.size());
  for (std::int64_t replica = 0; replica < replicas(); ++replica) {
    members_[group_of(replica) * group_size_ + rank_of(replica)] = replica;
  }
}

Grouping Grouping::strided(std::int64_t replicas, std::int64_t stride, std::int64_t size) {
  std::vector<std::int64_t> assignment(replicas);
  for (std::int64_t replica = 0; replica < replicas; ++replica) {
    assignment[replica] = replica / (stride * size) * stride + replica % stride;
  }
  return Grouping(std::move(assignment));
}

}  // namespace abele::runtime
