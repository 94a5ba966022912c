#include "runtime/cpu/device.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/cpu/code_unit.h"
#include "runtime/cpu/features.h"
#include "runtime/cpu/library_calls.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/team.h"
#include "runtime/fail.h"
#include "runtime/format/kernel_abi.h"

namespace abele::runtime::cpu {
namespace {

class CpuQueue final : public Queue {
 public:
  CpuQueue(const Executable& executable, int threads)
      : team_(threads),
        scratch_stride_(round_up(executable.scratch_bytes, abi::kAlignment)),
        scratch_(map_memory(scratch_stride_ * team_.size())),
        contexts_(team_.size()),
        library_(executable.library_shapes, team_) {
    for (int thread = 0; thread < team_.size(); ++thread) {
      contexts_[thread].scratch = scratch_.get() + thread * scratch_stride_;
    }
  }

  void begin(const Function& function, StopCheck& /*stop*/) override {
    if (function.parallel) team_.require_usable();
  }

  void launch(void* kernel, const Launch& launch, std::byte* const* buffers) override {
    const auto function = reinterpret_cast<abi::Kernel>(kernel);
    const int threads = static_cast<int>(std::min<std::int64_t>(launch.max_threads, team_.size()));
    team_.parallel_for(
        launch.tasks, threads, [&](int thread, std::int64_t first, std::int64_t end) {
          function(reinterpret_cast<void* const*>(buffers), first, end, &contexts_[thread]);
        });
    // Lower threads have lower tasks, so the fault does not depend on timing or the team's size.
    for (int thread = 0; thread < threads; ++thread) {
      abi::KernelContext& context = contexts_[thread];
      if (context.fault == 0) continue;
      const std::int64_t check = std::exchange(context.fault, 0);
      if (check < 0 || check > std::ssize(launch.checks)) {
        fail<InternalError>("a kernel reported fault ", check, " of ", launch.checks.size());
      }
      note({&launch.checks[check - 1], context.fault_value});
    }
  }

  void call_library(const LibraryCall& call, std::byte* const* buffers) override {
    library_.run(call.shape, buffers[0], buffers[1], buffers[2]);
  }

  int workers() const override { return team_.size(); }

  void share_out(std::int64_t shares, absl::FunctionRef<void(int, std::int64_t)> work) override {
    team_.parallel_for(shares, static_cast<int>(std::min<std::int64_t>(shares, team_.size())),
                       [&](int thread, std::int64_t first, std::int64_t end) {
                         for (std::int64_t share = first; share < end; ++share) work(thread, share);
                       });
  }

  void launch_on(int worker, void* kernel, const Launch& launch,
                 std::byte* const* buffers) override {
    if (launch.tasks == 0) return;
    reinterpret_cast<abi::Kernel>(kernel)(reinterpret_cast<void* const*>(buffers), 0, launch.tasks,
                                          &contexts_[worker]);
  }

  std::int64_t bytes() const override { return scratch_stride_ * team_.size() + library_.bytes(); }

 private:
  /// Has a cache line to itself.
  struct alignas(abi::kAlignment) ThreadContext : abi::KernelContext {};

  Team team_;
  std::int64_t scratch_stride_;
  Memory scratch_;
  std::vector<ThreadContext> contexts_;
  LibraryCalls library_;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int threads) : threads_(threads) {}

  std::string_view kind() const override { return "cpu"; }

  Memory allocate(std::int64_t bytes) const override { return map_memory(bytes); }

  void copy(const void* source, void* destination, std::int64_t bytes) const override {
    // An empty host array may have no address.
    if (bytes != 0) std::memcpy(destination, source, bytes);
  }

  std::string best_target() const override { return "host"; }

  void require_support(const Target& target) const override { require_features(target); }

  std::unique_ptr<CodeUnit> load(std::string_view code) const override {
    return load_shared_object(code);
  }

  std::unique_ptr<Queue> create_queue(const Executable& executable) const override {
    return std::make_unique<CpuQueue>(executable, threads_);
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<Device> create_device(int threads) { return std::make_unique<CpuDevice>(threads); }

}  // namespace abele::runtime::cpu
