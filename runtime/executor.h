#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "abele/export.h"
#include "runtime/code_loader.h"
#include "runtime/custom/caller.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/profiler.h"
#include "runtime/replicas/crew.h"
#include "runtime/transfers.h"
#include "runtime/variable_store.h"

namespace abele::runtime {

/// Runs the programs of an executable for one replica, one at a time, in an arena of its own.
class ABELE_API Executor {
 public:
  /// Both must outlive it. Throws RuntimeError if the device cannot run the code, or if a custom
  /// kernel is not registered.
  Executor(CodeLoader& code, const VariableStore& variables);

  /// Allocates only to print or to load code, for the first time through a collective, and on a GPU
  /// until its graphs are recorded. A stray index lets the program finish, and is then thrown. A
  /// `recorder` gets the times.
  void run(std::size_t program, Transfers& transfers, const Replica& replica,
           Recorder* recorder = nullptr);

  /// The arena and the scratch memory.
  std::int64_t bytes() const { return arena_bytes_ + queue_->bytes(); }

 private:
  class Run;

  void release(std::uint32_t unit) noexcept;

  CodeLoader& code_;
  const VariableStore& variables_;
  /// By position in `Executable::custom_ops`.
  std::vector<CustomCaller> custom_callers_;
  std::unique_ptr<Queue> queue_;
  std::int64_t arena_bytes_ = 0;
  Memory arena_;
  /// A stack: a callee's slots follow its caller's.
  std::vector<std::byte*> slots_;
  /// Those of the command in progress.
  std::vector<std::byte*> buffers_;
  /// Both of those again, for each worker that runs shares.
  std::vector<std::vector<std::byte*>> share_addresses_;
  /// Null for a unit that is not loaded.
  std::vector<std::shared_ptr<const CodeLoader::Kernels>> units_;
};

}  // namespace abele::runtime
