#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "abele/export.h"
#include "runtime/device.h"
#include "runtime/executable.h"

namespace abele::runtime {

/// Loads the code units of an executable. Executors share a unit, which is unloaded when the last
/// of them lets it go. Any thread may call any method.
class ABELE_API CodeLoader {
 public:
  /// What `Queue::launch` takes for each of a unit's symbols.
  using Kernels = std::vector<void*>;

  /// Both must outlive it, and it must outlive what it loads.
  CodeLoader(const Device& device, const Executable& executable)
      : device_(device), executable_(executable), loaded_(executable.code_units.size()) {}

  const Device& device() const { return device_; }
  const Executable& executable() const { return executable_; }

  std::shared_ptr<const Kernels> load(std::size_t unit);

  /// How often a unit was really loaded.
  std::int64_t loads() const { return loads_; }
  /// The most code that was loaded at one time.
  std::int64_t peak_bytes() const { return peak_bytes_; }

 private:
  class Loaded;

  const Device& device_;
  const Executable& executable_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<const Kernels>> loaded_;
  std::atomic<std::int64_t> loads_ = 0;
  std::atomic<std::int64_t> bytes_ = 0;
  std::atomic<std::int64_t> peak_bytes_ = 0;
};

}  // namespace abele::runtime
