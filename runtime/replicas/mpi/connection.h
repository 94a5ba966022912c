#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include <mpi.h>

#include "runtime/replicas/network.h"

namespace abele::runtime::mpi {

/// This process's use of MPI, from joining the job to leaving it. There is one, which is never
/// destroyed: threads and exit handlers may reach it at any time.
class Connection final : public Network {
 public:
  static Connection& instance();

  /// Waits for the other ranks, the first time. Later it only checks that MPI can still be used.
  void join(int rank, int ranks, double timeout_seconds);

  std::unique_ptr<Messages> create_messages() override;
  bool has_left(int process) override;
  void abandon() override;
  bool is_abandoned() const override;

  /// Runs `calls` with the communicator, as the only thread in MPI. If they throw, the messages are
  /// in an unknown state, so the network is abandoned.
  template <typename Calls>
  auto use(const Calls& calls) {
    const std::unique_lock lock = enter();
    try {
      return calls(communicator_);
    } catch (...) {
      state_ = State::kAbandoned;
      throw;
    }
  }

  int largest_tag() const { return farewell_tag_ - 1; }

 private:
  enum class State : std::uint8_t { kUsable, kAbandoned, kFinalised, kForked };

  Connection();

  std::unique_lock<std::mutex> enter();
  void check_usable() const;
  void initialise();
  void connect(int ranks);
  void before_finalise();
  void say_farewell();
  void at_exit(int status);
  void fail_if_abandoned() const;

  std::mutex mutex_;
  /// Changed under the mutex, except in a forked child, where its holder may be gone.
  std::atomic<State> state_ = State::kUsable;
  int rank_ = 0;
  /// Otherwise the application initialised MPI, and finalises it too.
  bool owns_mpi_ = false;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  /// MPI's largest.
  int farewell_tag_ = 0;
};

}  // namespace abele::runtime::mpi
