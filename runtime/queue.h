#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "abele/export.h"
#include "absl/functional/function_ref.h"
#include "runtime/executable.h"

namespace abele::runtime {

class Recorder;
class StopCheck;
class VariableStore;
struct Replica;

/// A stray index.
struct Fault {
  /// Null if there was none.
  const IndexCheck* check = nullptr;
  std::int64_t value = 0;
};

/// Does the work of one executor, in order, though perhaps later than it is asked for. It owns the
/// scratch memory and the library state that the work needs. The defaults suit a device that works
/// at once, in the host's memory.
class ABELE_API Queue {
 public:
  virtual ~Queue() = default;

  /// Throws if `function` cannot be run at present, before any of it has had an effect.
  virtual void begin(const Function& function, StopCheck& stop) = 0;
  /// Starts the work that has been asked for.
  virtual void submit() {}
  /// Returns when all of it is done. If it throws, the host's memory is written no more.
  virtual void wait() {}
  /// Takes the place of the last `wait` in a run that has failed.
  virtual void abandon() noexcept {}
  /// The first since the last call, among the work that is done.
  Fault take_fault() { return std::exchange(fault_, {}); }

  virtual void launch(void* kernel, const Launch& launch, std::byte* const* buffers) = 0;
  virtual void call_library(const LibraryCall& call, std::byte* const* buffers) = 0;
  /// Lets a user's kernel add its work, in turn, to a stream of the device's.
  virtual void lend_stream(absl::FunctionRef<void(void* stream)> kernel) { kernel(nullptr); }
  virtual void run_collective(const CollectiveCall& call, std::span<std::byte* const> buffers,
                              std::string_view location, const Replica& replica);

  /// Within the device's memory.
  virtual void copy(const std::byte* source, std::byte* destination, std::int64_t bytes);
  /// The host's memory is read before this returns.
  virtual void copy_in(const std::byte* host, std::byte* destination, std::int64_t bytes);
  /// The host's memory is written by the end of the next `wait`.
  virtual void copy_out(const std::byte* source, std::byte* host, std::int64_t bytes);
  virtual void copy_remote(const RemoteCopy& copy, const VariableStore& variables,
                           const std::byte* offset, std::byte* buffer);
  /// A `copy_out` and a `wait`.
  void fetch(const std::byte* source, void* host, std::int64_t bytes);

  /// Says that what follows may repeat what went before.
  virtual void end_trip() {}
  /// Says that a code unit, with no work under way, is about to go.
  virtual void forget_code(std::uint32_t /*unit*/) noexcept {}
  /// Tells `recorder`, by the end of the next `wait`, how long the work of `action` took.
  virtual void time(Recorder& recorder, std::uint32_t work, absl::FunctionRef<void()> action);

  /// How many shares of a parallel call can run at once.
  virtual int workers() const { return 1; }
  /// Deals [0, shares) out to workers, of which the caller is number 0. `work` must not throw.
  virtual void share_out(std::int64_t shares,
                         absl::FunctionRef<void(int worker, std::int64_t share)> work);
  /// For use inside `work`.
  virtual void launch_on(int worker, void* kernel, const Launch& launch, std::byte* const* buffers);

  /// The device memory that it holds.
  virtual std::int64_t bytes() const = 0;

 protected:
  void note(Fault fault) {
    if (fault_.check == nullptr) fault_ = fault;
  }

 private:
  Fault fault_;
};

}  // namespace abele::runtime
