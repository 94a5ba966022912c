#include "runtime/replicas/attendance.h"

#include <algorithm>

#include "runtime/fail.h"

namespace abele::runtime {

std::span<const std::int64_t> Attendance::local_members() const {
  const Replication& here = world.replication;
  return {std::ranges::lower_bound(members, here.offset),
          std::ranges::lower_bound(members, here.offset + here.local)};
}

std::string Attendance::describe() const { return join(topic.description, At{location}); }

std::string Attendance::describe_beside(std::string_view theirs) const {
  const bool look_alike =
      theirs == topic.description || theirs.starts_with(topic.description + " (");
  return (look_alike ? "a different " : "") + describe();
}

void Attendance::fail_to_agree(std::int64_t other, std::string_view theirs) const {
  fail<MeetingError>(world.name(other), " is at ", theirs, ", but ", world.name(replica), " is at ",
                     describe_beside(theirs));
}

void Attendance::fail_to_wait(std::string_view other, std::string_view theirs) const {
  fail<MeetingError>(world.name(replica), " timed out after waiting ", world.timeout.count(),
                     " s for ", other, theirs.empty() ? "" : join(", which is at ", theirs, ","),
                     " to join ", describe_beside(theirs));
}

void Attendance::fail_after_end_of(std::string_view other, std::string_view what) const {
  fail<MeetingError>(other, " has finished ", what, ", but ", world.name(replica),
                     " waits for it at ", describe());
}

}  // namespace abele::runtime
