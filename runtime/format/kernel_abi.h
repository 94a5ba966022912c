#pragma once

#include <cstdint>

// The contract between the runtime and generated CPU code. Stored executables depend on it, so
// fields are only ever appended, with a new version number.
namespace abele::abi {

inline constexpr std::int64_t kVersion = 1;

/// The alignment of `KernelContext::scratch`, of the arena and of each variable.
inline constexpr std::int64_t kAlignment = 64;

/// What one thread hands to the kernels that it runs.
struct KernelContext {
  std::int64_t version = kVersion;
  /// Private to the thread, and at least `Executable.scratch_bytes` long.
  void* scratch = nullptr;
  /// 0, or one more than the position in `Launch.checks` of the first check that failed. A kernel
  /// leaves this and `fault_value` alone unless this is 0.
  std::int64_t fault = 0;
  /// The index that failed the check.
  std::int64_t fault_value = 0;
};

/// Runs tasks [first_task, end_task). `buffers` holds the inputs, then the outputs, each aligned
/// to its element size at least. The tasks of one launch may run in any order, or at once.
using Kernel = void (*)(void* const* buffers, std::int64_t first_task, std::int64_t end_task,
                        KernelContext* context);

}  // namespace abele::abi
