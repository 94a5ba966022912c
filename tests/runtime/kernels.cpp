// Stands in for generated code: a shared object that follows the kernel ABI and imports nothing.

#include <cstdint>

#include "abele/export.h"
#include "runtime/format/kernel_abi.h"

namespace {

using abele::abi::KernelContext;

std::int32_t* ints(void* buffer) { return static_cast<std::int32_t*>(buffer); }

}  // namespace

extern "C" {

/// buffers[2] = buffers[0] + buffers[1], an element for each task.
ABELE_API void add(void* const* buffers, std::int64_t first, std::int64_t end, KernelContext*) {
  for (std::int64_t i = first; i < end; ++i) {
    ints(buffers[2])[i] = ints(buffers[0])[i] + ints(buffers[1])[i];
  }
}

/// Reports the first element of buffers[0] that is outside [0, 10), as check 0.
ABELE_API void check(void* const* buffers, std::int64_t first, std::int64_t end,
                     KernelContext* context) {
  for (std::int64_t i = first; i < end; ++i) {
    const std::int32_t index = ints(buffers[0])[i];
    if ((index < 0 || index >= 10) && context->fault == 0) {
      context->fault = 1;
      context->fault_value = index;
    }
  }
}

/// Gives each task the first task of its range, by way of the thread's scratch memory.
ABELE_API void range_start(void* const* buffers, std::int64_t first, std::int64_t end,
                           KernelContext* context) {
  volatile std::int32_t* scratch = ints(context->scratch);
  *scratch = static_cast<std::int32_t>(first);
  for (std::int64_t i = first; i < end; ++i) ints(buffers[0])[i] = *scratch;
}

/// Counts its calls, which tells one load of this file from another.
ABELE_API void count_calls(void* const* buffers, std::int64_t, std::int64_t, KernelContext*) {
  static std::int32_t calls = 0;
  *ints(buffers[0]) = ++calls;
}
}
