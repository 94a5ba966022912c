#include "runtime/replicas/assembly.h"

#include <algorithm>
#include <chrono>

namespace abele::runtime {

void Assembly::reset() {
  for (Seat& each : seats_) each.state = State::working;
  interrupted_ = false;
}

void Assembly::meet(const Attendance& own, StopCheck& stop) {
  if (arrive(own)) return;
  Seat& mine = seat(own.replica);
  const auto is_released = [&] { return mine.state != State::waiting; };
  const auto start = std::chrono::steady_clock::now();
  world_.spin_until(is_released);
  while (!is_released()) {
    // Not under the lock, since it may wait for Python's.
    stop();
    std::unique_lock lock(mutex_);
    if (mine.released.wait_for(lock, kWakeInterval, is_released)) return;
    check_absent_members(own, std::chrono::steady_clock::now() - start > world_.timeout);
  }
}

bool Assembly::waits_for(std::int64_t member, std::int64_t replica) {
  const Seat& theirs = seat(member);
  return theirs.state == State::waiting &&
         std::ranges::binary_search(theirs.attendance->members, replica);
}

bool Assembly::arrive(const Attendance& own) {
  const std::scoped_lock lock(mutex_);
  Seat& mine = seat(own.replica);
  // Between the meetings others read it, without the lock.
  if (!mine.is_inside) mine.attendance = &own;
  mine.state = State::waiting;

  bool is_last = true;
  for (const std::int64_t member : own.local_members()) {
    if (!waits_for(member, own.replica)) {
      is_last = false;
    } else if (const Attendance& theirs = attendance_of(member);
               theirs.topic.fingerprint != own.topic.fingerprint) {
      own.fail_to_agree(member, theirs.describe());
    }
  }
  if (is_last) release(own);
  return is_last;
}

void Assembly::release(const Attendance& own) {
  for (const std::int64_t member : own.local_members()) {
    Seat& theirs = seat(member);
    theirs.is_inside = !theirs.is_inside;
    theirs.state = State::working;
    theirs.released.notify_one();
  }
  someone_left_.notify_all();
}

void Assembly::check_absent_members(const Attendance& own, bool is_overdue) {
  // Then the absent have a reason, which is theirs to report.
  if (interrupted_) return;
  for (const std::int64_t member : own.local_members()) {
    if (waits_for(member, own.replica)) continue;
    const State state = seat(member).state;
    if (state == State::finished) own.fail_after_end_of(member);
    if (is_overdue) {
      own.fail_to_wait(member, state == State::waiting ? attendance_of(member).describe() : "");
    }
  }
}

void Assembly::withdraw(std::int64_t replica) {
  std::unique_lock lock(mutex_);
  Seat& mine = seat(replica);
  mine.state = State::working;
  mine.is_inside = false;
  someone_left_.notify_all();
  someone_left_.wait(lock, [&] { return std::ranges::none_of(seats_, &Seat::is_inside); });
}

void Assembly::finish(std::int64_t replica) {
  const std::scoped_lock lock(mutex_);
  seat(replica).state = State::finished;
}

}  // namespace abele::runtime
