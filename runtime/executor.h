#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "abele/export.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/stop_check.h"
#include "runtime/transfers.h"
#include "runtime/variable_store.h"

namespace abele::runtime {

/// The machine code of an executable, loaded on a device. Any number of executors may share it.
class ABELE_API LoadedCode {
 public:
  /// Both must outlive it. Throws RuntimeError if the device cannot run the code.
  LoadedCode(const Device& device, const Executable& executable);

  const Device& device() const { return device_; }
  const Executable& executable() const { return executable_; }
  void* kernel(std::size_t index) const { return kernels_[index]; }

 private:
  const Device& device_;
  const Executable& executable_;
  std::vector<std::unique_ptr<CodeUnit>> units_;
  std::vector<void*> kernels_;
};

/// Runs the programs of an executable, one at a time, in an arena of its own.
class ABELE_API Executor {
 public:
  /// `variables` must outlive it.
  Executor(std::shared_ptr<const LoadedCode> code, const VariableStore& variables);

  /// Allocates only to print. A stray index lets the program finish, and is then thrown.
  void run(std::size_t program, Transfers& transfers, StopCheck& stop);

  /// The arena and the scratch memory.
  std::int64_t bytes() const { return arena_bytes_ + queue_->bytes(); }

 private:
  class Run;

  std::shared_ptr<const LoadedCode> code_;
  const VariableStore& variables_;
  std::unique_ptr<Queue> queue_;
  std::int64_t arena_bytes_ = 0;
  Memory arena_;
  /// A stack: a callee's slots follow its caller's.
  std::vector<std::byte*> slots_;
  std::vector<void*> launch_buffers_;
};

}  // namespace abele::runtime
