#include "runtime/replicas/assembly.h"

#include <algorithm>
#include <chrono>

namespace abele::runtime {
namespace {

/// Each sleeper looks over its group when it wakes, so those of larger groups wake less often.
constexpr std::int64_t kMembersPerWakeInterval = 32;

}  // namespace

void Assembly::reset() {
  for (Seat& each : seats_) each.state = State::working;
  interrupted_ = false;
}

void Assembly::meet(const Attendance& own, Stage stage, StopCheck& stop) {
  if (arrive(own, stage)) return;
  Seat& mine = seat(own.replica);
  const auto is_released = [&] { return mine.state != State::waiting; };
  const auto start = std::chrono::steady_clock::now();
  const auto nap = kWakeInterval * (1 + std::ssize(own.local_members()) / kMembersPerWakeInterval);
  world_.spin_until(is_released);
  while (!is_released()) {
    // Not under the lock, since it may wait for Python's.
    stop();
    std::unique_lock lock(mutex_);
    if (mine.released.wait_for(lock, nap, is_released)) return;
    check_absent_members(own, std::chrono::steady_clock::now() - start > world_.timeout);
  }
}

bool Assembly::has_come(std::int64_t member, const Attendance& own) {
  if (seat(member).state != State::waiting) return false;
  const Attendance& theirs = attendance_of(member);
  if (theirs.members.data() != own.members.data() &&
      !std::ranges::binary_search(theirs.members, own.replica)) {
    return false;
  }
  if (theirs.topic.fingerprint != own.topic.fingerprint) {
    own.fail_to_agree(member, theirs.describe());
  }
  return true;
}

bool Assembly::arrive(const Attendance& own, Stage stage) {
  const std::scoped_lock lock(mutex_);
  Seat& mine = seat(own.replica);
  // From the first meeting on, others read it without the lock.
  if (mine.stage == Stage::outside) mine.attendance = &own;
  mine.state = State::waiting;

  const std::span<const std::int64_t> members = own.local_members();
  if (!std::ranges::all_of(members, [&](std::int64_t member) { return has_come(member, own); })) {
    return false;
  }
  for (const std::int64_t member : members) {
    Seat& theirs = seat(member);
    theirs.stage = stage;
    theirs.state = State::working;
    theirs.released.notify_one();
  }
  someone_left_.notify_all();
  return true;
}

void Assembly::check_absent_members(const Attendance& own, bool is_overdue) {
  // Then the absent have a reason, which is theirs to report. So it is once all have met, after
  // which only another process can hold a member up.
  if (interrupted_ || seat(own.replica).stage != Stage::outside) return;
  for (const std::int64_t member : own.local_members()) {
    if (has_come(member, own)) continue;
    const State state = seat(member).state;
    if (state == State::finished) own.fail_after_end_of(world_.name(member), "the run");
    if (is_overdue) {
      own.fail_to_wait(world_.name(member),
                       state == State::waiting ? attendance_of(member).describe() : "");
    }
  }
}

void Assembly::withdraw(std::int64_t replica) {
  interrupt();
  std::unique_lock lock(mutex_);
  Seat& mine = seat(replica);
  mine.state = State::working;
  mine.stage = Stage::outside;
  someone_left_.notify_all();
  someone_left_.wait(lock, [&] {
    return std::ranges::none_of(seats_, [](const Seat& s) { return s.stage == Stage::exchanging; });
  });
}

void Assembly::finish(std::int64_t replica) {
  const std::scoped_lock lock(mutex_);
  seat(replica).state = State::finished;
}

void Assembly::interrupt() {
  interrupted_ = true;
  if (world_.network != nullptr) world_.network->abandon();
}

}  // namespace abele::runtime
