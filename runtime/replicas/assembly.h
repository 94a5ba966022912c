#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/replicas/attendance.h"
#include "runtime/stop_check.h"

namespace abele::runtime {

/// Where the replicas of one process meet. Groups meet independently, so replicas may diverge.
class Assembly {
 public:
  /// Where the members of a collective are after a meeting.
  enum class Stage : std::uint8_t {
    /// One of them makes sure of the other processes.
    greeting,
    /// They may use each other's buffers.
    exchanging,
    outside,
  };
  explicit Assembly(const World& world) : world_(world), seats_(world.replication.local) {}

  const World& world() const { return world_; }

  /// Forgets the last run. No replica may be running.
  void reset();

  /// Returns once all local members have come for the same topic. Throws MeetingError if one comes
  /// for another, has finished, or is too late.
  void meet(const Attendance& own, Stage stage, StopCheck& stop);
  /// That of a member with whom the caller is exchanging.
  const Attendance& attendance_of(std::int64_t replica) { return *seat(replica).attendance; }
  /// Leaves a collective that failed, and interrupts. Returns when nobody uses the replica's
  /// buffers.
  void withdraw(std::int64_t replica);

  /// Says that a replica will come to no more meetings in this run.
  void finish(std::int64_t replica);

  /// Makes the run end on every replica whose StopCheck watches `interrupted`. Other processes
  /// cannot be told, so this one is then out of step.
  void interrupt();
  const std::atomic<bool>& interrupted() const { return interrupted_; }

 private:
  enum class State : std::uint8_t { working, waiting, finished };

  /// Has a cache line to itself, since its replica may spin on it.
  struct alignas(64) Seat {
    std::atomic<State> state = State::working;
    const Attendance* attendance = nullptr;
    Stage stage = Stage::outside;
    std::condition_variable released;
  };

  Seat& seat(std::int64_t replica) { return seats_[replica - world_.replication.offset]; }
  /// Throws if it has, but for another topic.
  bool has_come(std::int64_t member, const Attendance& own);
  /// Takes the seat. The last to do so releases all, and gets true.
  bool arrive(const Attendance& own, Stage stage);
  void check_absent_members(const Attendance& own, bool is_overdue);

  const World& world_;
  std::mutex mutex_;
  std::vector<Seat> seats_;
  std::condition_variable someone_left_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace abele::runtime
