#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/cpu/plugin.h"
#include "runtime/cpu/team.h"
#include "runtime/device.h"

namespace abele::runtime::cpu {

/// The matmuls and convolutions that one queue leaves to oneDNN. The plug-in is loaded only if
/// there are any.
class LibraryCalls {
 public:
  /// Both must outlive it.
  LibraryCalls(std::span<const LibraryShape> shapes, const Team& team);

  void run(std::size_t shape, const void* lhs, const void* rhs, void* result);

  std::int64_t bytes() const { return scratch_bytes_; }

 private:
  void prepare_for(int threads);

  std::span<const LibraryShape> shapes_;
  const Team& team_;
  int prepared_threads_ = 0;
  /// Null for a shape with nothing to multiply.
  std::vector<std::unique_ptr<PreparedCall>> prepared_;
  std::int64_t scratch_bytes_ = 0;
  Memory scratch_;
};

}  // namespace abele::runtime::cpu
