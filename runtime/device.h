#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/executable.h"
#include "runtime/queue.h"

// All that the executor and the variable store ask of the hardware.
namespace abele::runtime {

/// Owns device memory.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

constexpr std::int64_t round_up(std::int64_t bytes, std::int64_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

/// Loaded machine code, which destruction unloads.
class CodeUnit {
 public:
  virtual ~CodeUnit() = default;

  /// What `Queue::launch` takes. Throws ValueError if the unit has no such kernel.
  virtual void* find_kernel(const std::string& symbol) const = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  /// "cpu" or "cuda".
  virtual std::string_view kind() const = 0;
  /// Zeros, aligned for any buffer. Throws MemoryError.
  virtual Memory allocate(std::int64_t bytes) const = 0;
  /// The same in host memory, of the kind that the device reaches best.
  virtual Memory allocate_remote(std::int64_t bytes) const { return allocate(bytes); }
  /// Either side may be host memory. The two do not overlap.
  virtual void copy(const void* source, void* destination, std::int64_t bytes) const = 0;
  /// What the compiler calls the best target that runs here.
  virtual std::string best_target() const = 0;
  /// Throws RuntimeError if code for `target` cannot run here.
  virtual void require_support(const Target& target) const = 0;
  virtual std::unique_ptr<CodeUnit> load(std::string_view code) const = 0;
  /// The queue refers to `executable`.
  virtual std::unique_ptr<Queue> create_queue(const Executable& executable) const = 0;
};

/// The device of each replica of a process. Replicas may share one.
using Devices = std::vector<std::shared_ptr<const Device>>;

}  // namespace abele::runtime
