#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/replicas/attendance.h"
#include "runtime/stop_check.h"

namespace abele::runtime {

/// Where the replicas of one process meet. A collective is two meetings, and between them its
/// members may use each other's buffers. Groups meet independently, so replicas may diverge.
class Assembly {
 public:
  explicit Assembly(const World& world) : world_(world), seats_(world.replication.local) {}

  const World& world() const { return world_; }

  /// Forgets the last run. No replica may be running.
  void reset();

  /// Returns once all local members have come for the same topic. Throws MeetingError if one comes
  /// for another, has finished, or is too late.
  void meet(const Attendance& own, StopCheck& stop);
  /// That of a member whom the caller has met once, and not yet twice.
  const Attendance& attendance_of(std::int64_t replica) { return *seat(replica).attendance; }
  /// Leaves a collective that failed. Returns when nobody uses the replica's buffers any more, for
  /// which the others must have been interrupted.
  void withdraw(std::int64_t replica);

  /// Says that a replica will come to no more meetings in this run.
  void finish(std::int64_t replica);

  /// Makes the run end on every replica whose StopCheck watches `interrupted`.
  void interrupt() { interrupted_ = true; }
  const std::atomic<bool>& interrupted() const { return interrupted_; }

 private:
  enum class State : std::uint8_t { working, waiting, finished };

  /// Has a cache line to itself, since its replica may spin on it.
  struct alignas(64) Seat {
    std::atomic<State> state = State::working;
    const Attendance* attendance = nullptr;
    /// Whether it is between the two meetings.
    bool is_inside = false;
    std::condition_variable released;
  };

  Seat& seat(std::int64_t replica) { return seats_[replica - world_.replication.offset]; }
  bool waits_for(std::int64_t member, std::int64_t replica);
  /// Takes the seat, and says whether all are now there.
  bool arrive(const Attendance& own);
  void release(const Attendance& own);
  void check_absent_members(const Attendance& own, bool is_overdue);

  const World& world_;
  std::mutex mutex_;
  std::vector<Seat> seats_;
  std::condition_variable someone_left_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace abele::runtime
