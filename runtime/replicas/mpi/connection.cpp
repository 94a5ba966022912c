#include "runtime/replicas/mpi/connection.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

#include <pthread.h>

#include "runtime/fail.h"
#include "runtime/replicas/mpi/check.h"
#include "runtime/replicas/mpi/messages.h"
#include "runtime/replicas/mpi/plugin.h"
#include "runtime/replicas/mpi/watchdog.h"

namespace abele::runtime {
namespace mpi {
namespace {

// For the MPI functions that give one integer.
template <typename... Arguments>
int ask(std::string_view call, auto function, Arguments... arguments) {
  int answer = 0;
  check(function(arguments..., &answer), call);
  return answer;
}

}  // namespace

Connection& Connection::instance() {
  static auto* const connection = new Connection;
  return *connection;
}

Connection::Connection() {
  if (pthread_atfork(nullptr, nullptr, [] { instance().state_ = State::kForked; }) != 0 ||
      on_exit([](int status, void*) { instance().at_exit(status); }, nullptr) != 0) {
    fail<std::runtime_error>("there is no room for an exit handler");
  }
}

void Connection::join(int rank, int ranks, double timeout_seconds) {
  use([&](MPI_Comm communicator) {
    if (communicator != MPI_COMM_NULL) return;
    rank_ = rank;
    const Watchdog watchdog(
        timeout_seconds,
        abele::join("abele: rank ", rank, " of ", ranks, " waited ", timeout_seconds,
                    " s for the others to join the job, which each does with its first Session\n"));
    initialise();
    connect(ranks);
  });
}

std::unique_ptr<Messages> Connection::create_messages() { return mpi::create_messages(*this); }

bool Connection::has_left(int process) {
  return use([&](MPI_Comm communicator) {
    int has_said_so = 0;
    check(MPI_Iprobe(process, farewell_tag_, communicator, &has_said_so, MPI_STATUS_IGNORE),
          "MPI_Iprobe");
    return has_said_so != 0;
  });
}

void Connection::abandon() {
  if (state_ != State::kUsable) return;
  // With the mutex, so that no thread is still moving messages when this returns.
  const std::scoped_lock lock(mutex_);
  if (state_ == State::kUsable) state_ = State::kAbandoned;
}

bool Connection::is_abandoned() const { return state_ == State::kAbandoned; }

std::unique_lock<std::mutex> Connection::enter() {
  // A forked child must not wait for the mutex, and the state may change during the wait.
  check_usable();
  std::unique_lock lock(mutex_);
  check_usable();
  return lock;
}

void Connection::check_usable() const {
  switch (state_.load()) {
    case State::kUsable: return;
    case State::kAbandoned:
      fail<std::runtime_error>("an earlier failure left this process out of step with the others");
    case State::kFinalised: fail<std::runtime_error>("MPI has been finalised");
    case State::kForked:
      fail<std::runtime_error>("a forked child cannot use the MPI of its parent");
  }
}

void Connection::initialise() {
  if (ask("MPI_Finalized", MPI_Finalized) != 0) fail<std::runtime_error>("MPI has been finalised");
  owns_mpi_ = ask("MPI_Initialized", MPI_Initialized) == 0;
  const int level =
      owns_mpi_ ? ask("MPI_Init_thread", MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED)
                : ask("MPI_Query_thread", MPI_Query_thread);
  if (level < MPI_THREAD_SERIALIZED) {
    fail<std::runtime_error>("replicas are threads, so MPI must be initialised by MPI_Init_thread ",
                             "with MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE");
  }
}

void Connection::connect(int ranks) {
  const int world_rank = ask("MPI_Comm_rank", MPI_Comm_rank, MPI_COMM_WORLD);
  const int world_size = ask("MPI_Comm_size", MPI_Comm_size, MPI_COMM_WORLD);
  if (world_rank != rank_ || world_size != ranks) {
    fail<std::runtime_error>("to MPI it is rank ", world_rank, " of ", world_size, ", not of ",
                             ranks);
  }
  // The application's own messages and error handler stay apart from ours.
  check(MPI_Comm_dup(MPI_COMM_WORLD, &communicator_), "MPI_Comm_dup");
  check(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");

  int* bound = nullptr;
  if (ask("MPI_Comm_get_attr", MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB,
          static_cast<void*>(&bound)) == 0) {
    fail<std::runtime_error>("MPI does not tell its largest tag");
  }
  farewell_tag_ = *bound;

  // Whoever calls MPI_Finalize, its first step is to delete the attributes of MPI_COMM_SELF.
  MPI_Comm_delete_attr_function* on_delete = [](MPI_Comm, int, void*, void*) {
    instance().before_finalise();
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr),
        "MPI_Comm_create_keyval");
  check(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "MPI_Comm_set_attr");
}

void Connection::before_finalise() {
  if (state_ == State::kUsable) {
    const std::scoped_lock lock(mutex_);
    if (state_ == State::kUsable) {
      state_ = State::kFinalised;
      say_farewell();
    }
  }
  fail_if_abandoned();
}

// A rank that still waits for this one can then fail at once. Nothing can be done about an error.
void Connection::say_farewell() {
  int ranks = 0;
  MPI_Comm_size(communicator_, &ranks);
  std::vector<MPI_Request> requests;
  for (int other = 0; other < ranks; ++other) {
    MPI_Isend(nullptr, 0, MPI_BYTE, other, farewell_tag_, communicator_, &requests.emplace_back());
    MPI_Irecv(nullptr, 0, MPI_BYTE, other, farewell_tag_, communicator_, &requests.emplace_back());
  }
  // MPI_Waitall would spin, on a core that the last rank may need for a long time yet.
  int done = 0;
  while (MPI_Testall(2 * ranks, requests.data(), &done, MPI_STATUSES_IGNORE) == MPI_SUCCESS &&
         done == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// MPI_Finalize waits for every rank. A process that fails leaves without it, so that mpirun learns
// of the failure at once and ends the others.
void Connection::at_exit(int status) {
  constexpr int kReportedBits = 0xff;
  if ((status & kReportedBits) != 0) return;
  fail_if_abandoned();
  if (state_ != State::kUsable || !owns_mpi_) return;
  if (MPI_Finalize() != MPI_SUCCESS) {
    std::fprintf(stderr, "abele: MPI_Finalize failed in rank %d\n", rank_);
    std::exit(EXIT_FAILURE);
  }
}

void Connection::fail_if_abandoned() const {
  if (!is_abandoned()) return;
  std::fprintf(stderr, "abele: rank %d is out of step with the others, so the job fails\n", rank_);
  // Inside an exit handler, glibc takes the new status and runs the handlers that remain.
  std::exit(EXIT_FAILURE);
}

}  // namespace mpi

Network* abele_join_job(int rank, int ranks, double timeout_seconds) {
  mpi::Connection& connection = mpi::Connection::instance();
  connection.join(rank, ranks, timeout_seconds);
  return &connection;
}

}  // namespace abele::runtime
