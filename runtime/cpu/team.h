#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

// All of the runtime's threading. It runs on libgomp, whose threads oneDNN then shares.
namespace abele::runtime::cpu {

/// The calling thread and the helpers that OpenMP keeps for it.
class Team {
 public:
  /// Takes the thread's number and its tasks, [first, end). It must not throw.
  using Body = absl::FunctionRef<void(int thread, std::int64_t first, std::int64_t end)>;

  /// Starts no thread yet.
  explicit Team(int threads);

  /// The most threads that it will use. OpenMP may grant fewer.
  int size() const { return size_; }

  /// Throws RuntimeError in the child of a fork that lost the helpers, where libgomp would hang.
  void require_usable() const;

  /// Cuts [0, tasks) into a contiguous range for each of up to `max_threads` threads, in order.
  /// `max_threads` exceeds neither `tasks` nor `size()`.
  void parallel_for(std::int64_t tasks, int max_threads, Body body) const {
    if (max_threads > 1) {
      spread(tasks, max_threads, body);
    } else if (tasks > 0) {
      body(0, 0, tasks);
    }
  }

  /// How many threads a library would get if it asked for the whole team here and now.
  int granted() const;

 private:
  void spread(std::int64_t tasks, int max_threads, Body body) const;

  int size_;
};

/// While it lives, a library that asks OpenMP on this thread is offered exactly `threads`.
class LibraryThreads {
 public:
  explicit LibraryThreads(int threads);
  LibraryThreads(const LibraryThreads&) = delete;
  LibraryThreads& operator=(const LibraryThreads&) = delete;
  /// Restores the settings, which the application's own OpenMP code shares.
  ~LibraryThreads();

 private:
  int previous_threads_;
  int previous_dynamic_;
};

}  // namespace abele::runtime::cpu
