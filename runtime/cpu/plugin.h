#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "abele/export.h"
#include "runtime/executable.h"

// Between the runtime and libabele_onednn.so, which are always built together. The plug-in reports
// failure with any std::exception.
namespace abele::runtime::cpu {

/// A matmul or a convolution of one shape, for the number of threads that OpenMP offered when it
/// was made. With fewer it may silently leave part of the sum out.
class PreparedCall {
 public:
  virtual ~PreparedCall() = default;

  virtual std::int64_t scratch_bytes() const = 0;
  virtual void run(const void* lhs, const void* rhs, void* result, std::byte* scratch) = 0;
};

/// The plug-in's entry point. No size in `shape` is zero.
extern "C" ABELE_API void abele_prepare_call(const LibraryShape& shape,
                                             std::unique_ptr<PreparedCall>& prepared);

}  // namespace abele::runtime::cpu
