#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "runtime/executable.h"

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

/// A stray index that a kernel met.
struct Fault {
  /// 0 if there was none, or else one more than the position in `Launch::checks`.
  std::int64_t check = 0;
  std::int64_t value = 0;
};

/// Does the work of one executor, in order. It owns the scratch memory and the library state that
/// the work needs, so no call allocates.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Throws if `function` cannot be run at present, before any of it has had an effect.
  virtual void require_ready_for(const Function& function) const = 0;
  /// Gives the fault of the lowest task that had one.
  virtual Fault launch(void* kernel, const Launch& launch, std::byte* const* buffers) = 0;
  /// `shape` is a position in `Executable::library_shapes`.
  virtual void call_library(std::size_t shape, const void* lhs, const void* rhs, void* result) = 0;
  /// How many shares of a parallel call can run at once.
  virtual int workers() const = 0;
  /// Deals [0, shares) out to workers, of which the caller is number 0. `work` must not throw.
  virtual void share_out(std::int64_t shares,
                         absl::FunctionRef<void(int worker, std::int64_t share)> work) = 0;
  /// For use inside `work`.
  virtual void launch_on(int worker, void* kernel, const Launch& launch,
                         std::byte* const* buffers) = 0;

  /// The device memory that it holds.
  virtual std::int64_t bytes() const = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  /// Zeros, from a page boundary. Throws MemoryError.
  virtual Memory allocate(std::int64_t bytes) const = 0;
  /// Either side may be host memory. The two do not overlap.
  virtual void copy(const void* source, void* destination, std::int64_t bytes) const = 0;
  /// Throws RuntimeError if code for `target` cannot run here.
  virtual void require_support(const Target& target) const = 0;
  virtual std::unique_ptr<CodeUnit> load(std::string_view code) const = 0;
  /// The queue refers to `executable`.
  virtual std::unique_ptr<Queue> create_queue(const Executable& executable) const = 0;
};

}  // namespace abele::runtime
