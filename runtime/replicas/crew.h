#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "abele/export.h"
#include "absl/functional/function_ref.h"
#include "runtime/replicas/communicator.h"
#include "runtime/replicas/world.h"
#include "runtime/stop_check.h"

namespace abele::runtime {

/// What one replica needs in order to take part in a run.
struct Replica {
  /// Its position among those of this process.
  std::size_t position;
  Communicator& communicator;
  StopCheck& stop;
};

/// The replicas of a process. The caller's thread is the first, and each of the others has its own.
class ABELE_API Crew {
 public:
  using Work = absl::FunctionRef<void(const Replica&)>;

  /// `world` must outlive it.
  explicit Crew(const World& world);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// Does `work` on every replica at once, and allocates nothing. The first failure ends it on the
  /// others, and is thrown with its replica's name. An IndexError or ScaleError, which comes when
  /// its step is over, lets the others finish, and the lowest replica's is thrown.
  void run(Work work, StopCheck& stop);

 private:
  class Threads;

  std::uint64_t fork_generation_;
  std::unique_ptr<Threads> threads_;
};

}  // namespace abele::runtime
