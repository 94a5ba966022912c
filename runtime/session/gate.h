#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <shared_mutex>

#include "runtime/fork.h"

namespace abele::detail {

/// Admits many readers or one writer to a Session's state. Where waiting could never end, it throws
/// RuntimeError instead.
class Gate {
 private:
  /// Counts a thread that is inside or waiting.
  class Visit {
   public:
    explicit Visit(Gate& gate);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

   private:
    static inline thread_local const Visit* innermost_ = nullptr;

    Gate& gate_;
    const Visit* outer_ = innermost_;
  };

 public:
  class Reader {
   public:
    /// Readers with the same `queue` take turns.
    Reader(Gate& gate, std::mutex& queue);

   private:
    Visit visit_;
    std::scoped_lock<std::mutex> turn_;
    std::shared_lock<std::shared_mutex> lock_;
  };

  class Writer {
   public:
    explicit Writer(Gate& gate);

   private:
    Visit visit_;
    std::unique_lock<std::shared_mutex> lock_;
  };

 private:
  template <typename Lock>
  Lock admit();

  /// Held while waiting for `state_`. Without it, overlapping readers would starve a writer.
  std::mutex turnstile_;
  std::shared_mutex state_;
  std::atomic<int> visitors_ = 0;
  std::atomic<std::uint64_t> generation_ = runtime::fork_generation();
};

}  // namespace abele::detail
