#include "runtime/executor.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "runtime/fail.h"
#include "runtime/print.h"
#include "runtime/status.h"

namespace abele::runtime {

/// One pass through a program.
class Executor::Run {
 public:
  Run(Executor& executor, Transfers& transfers, const Replica& replica, Recorder* recorder)
      : executor_(executor),
        code_(executor.code_),
        queue_(*executor.queue_),
        transfers_(transfers),
        replica_(replica),
        recorder_(recorder),
        buffers_(executor.buffers_.data()) {}

  void execute(const Function& entry) {
    const Frame frame{executor_.arena_.get(), executor_.slots_.data(), entry.slot_count};
    const auto start =
        recorder_ != nullptr ? Recorder::Clock::now() : Recorder::Clock::time_point();
    const absl::Cleanup record = [&] {
      if (recorder_ != nullptr)
        recorder_->record(std::nullopt, start, Recorder::Clock::now() - start);
    };
    try {
      execute(entry.commands, frame);
      queue_.wait();
    } catch (...) {
      queue_.abandon();
      queue_.take_fault();
      throw;
    }
    if (const Fault fault = queue_.take_fault(); fault.check != nullptr) raise_fault(fault);
  }

 private:
  struct Frame {
    std::byte* memory;
    std::byte** slots;
    std::size_t slot_count;
  };

  /// Who runs one share of a parallel call.
  struct Worker {
    int number;
    std::atomic<bool>& is_cancelled;
  };

  void execute(const std::vector<Command>& commands, const Frame& frame) {
    for (const Command& command : commands) {
      if (recorder_ == nullptr || !command.work) {
        execute(command, frame);
      } else {
        queue_.time(*recorder_, *command.work, [&] { execute(command, frame); });
      }
    }
  }

  void execute(const Command& command, const Frame& frame) {
    location_ = command.location;
    std::visit([&](const auto& kind) { execute(kind, frame); }, command.kind);
  }

  void execute(const Launch& launch, const Frame& frame) {
    void* kernel = loaded(launch.kernel.code_unit)[launch.kernel.symbol];
    resolve_all(launch.buffers, frame, buffers_);
    if (worker_) return queue_.launch_on(worker_->number, kernel, launch, buffers_);
    queue_.launch(kernel, launch, buffers_);
  }

  void execute(const LibraryCall& call, const Frame& frame) {
    resolve_all(call.buffers, frame, buffers_);
    queue_.call_library(call, buffers_);
  }

  void execute(const CustomCall& call, const Frame& frame) {
    resolve_all(call.buffers, frame, buffers_);
    queue_.lend_stream([&](void* stream) { executor_.custom_callers_[call.op](buffers_, stream); });
  }

  void execute(const Copy& copy, const Frame& frame) {
    queue_.copy(resolve(copy.source, frame), resolve(copy.destination, frame), copy.bytes);
  }

  void execute(const RemoteCopy& copy, const Frame& frame) {
    queue_.copy_remote(copy, executor_.variables_, resolve(copy.offset, frame),
                       resolve(copy.buffer, frame));
  }

  void execute(const CollectiveCall& call, const Frame& frame) {
    resolve_all(call.buffers, frame, buffers_);
    queue_.run_collective(call, {buffers_, call.buffers.size()}, location_, replica_);
  }

  void execute(const LoadCode& load, const Frame& /*frame*/) {
    // The device has work to go on with meanwhile.
    queue_.submit();
    loaded(load.unit);
  }

  void execute(const ReleaseCode& release, const Frame& /*frame*/) {
    queue_.wait();
    executor_.release(release.unit);
  }

  void execute(const Receive& receive, const Frame& frame) {
    const std::span<std::byte> element =
        transfers_.next(receive.stream, replica_.position, location_);
    if (const auto* destination = std::get_if<Buffer>(&receive.place)) {
      queue_.copy_in(element.data(), resolve(*destination, frame), std::ssize(element));
    } else {
      frame.slots[std::get<std::uint32_t>(receive.place)] = element.data();
    }
  }

  void execute(const Send& send, const Frame& frame) {
    const std::span<std::byte> element = transfers_.next(send.stream, replica_.position, location_);
    queue_.copy_out(resolve(send.source, frame), element.data(), std::ssize(element));
  }

  void execute(const Print& command, const Frame& frame) {
    HostArray tensor(command.type.dtype, command.type.shape);
    queue_.fetch(resolve(command.source, frame), tensor.data(), command.type.bytes());
    print(command.title, tensor, command.style);
  }

  void execute(const Call& call, const Frame& frame) {
    const Function& callee = code_.executable().functions[call.function];
    const Frame callee_frame{frame.memory + call.frame_offset, frame.slots + frame.slot_count,
                             callee.slot_count};
    resolve_all(call.parameters, frame, callee_frame.slots);
    execute(callee.commands, callee_frame);
  }

  void execute(const ParallelCall& call, const Frame& frame) {
    const Function& callee = code_.executable().functions[call.first.function];
    for (const std::uint32_t unit : callee.code_units) loaded(unit);
    std::atomic<bool> is_cancelled = false;
    std::exception_ptr error;
    queue_.share_out(call.shares, [&](int worker, std::int64_t share) {
      std::byte** const slots = executor_.share_addresses_[worker].data();
      resolve_all(call.first.parameters, frame, slots);
      for (std::size_t i = 0; i < call.strides.size(); ++i) slots[i] += share * call.strides[i];

      // Only the calling thread keeps times, or asks whether to stop. So no other can throw.
      Run run(executor_, transfers_, replica_, worker == 0 ? recorder_ : nullptr);
      run.worker_.emplace(worker, is_cancelled);
      run.buffers_ = slots + callee.slot_count;
      std::byte* const memory = frame.memory + call.first.frame_offset + share * callee.frame_bytes;
      try {
        run.execute(callee.commands, {memory, slots, callee.slot_count});
      } catch (...) {
        error = std::current_exception();
        is_cancelled = true;
      }
    });
    if (error) std::rethrow_exception(error);
  }

  void execute(const Loop& loop, const Frame& frame) {
    for (std::int64_t trip = 0; loop.guard ? holds(*loop.guard, frame) : trip < loop.count;
         ++trip) {
      if (worker_ && worker_->is_cancelled.load(std::memory_order_relaxed)) return;
      if (!worker_ || worker_->number == 0) replica_.stop();
      execute(loop.body, frame);
      queue_.end_trip();
    }
  }

  void execute(const Branch& branch, const Frame& frame) {
    execute(holds(branch.condition, frame) ? branch.if_true : branch.if_false, frame);
  }

  const CodeLoader::Kernels& loaded(std::uint32_t unit) {
    std::shared_ptr<const CodeLoader::Kernels>& kernels = executor_.units_[unit];
    if (!kernels) kernels = code_.load(unit);
    return *kernels;
  }

  bool holds(const Buffer& condition, const Frame& frame) const {
    std::uint8_t truth = 0;
    queue_.fetch(resolve(condition, frame), &truth, sizeof truth);
    return truth != 0;
  }

  std::byte* resolve(const Buffer& buffer, const Frame& frame) const {
    if (buffer.place == Buffer::Place::frame) return frame.memory + buffer.position;
    if (buffer.place == Buffer::Place::slot) return frame.slots[buffer.position];
    return executor_.variables_[buffer.position].data();
  }

  void resolve_all(const std::vector<Buffer>& buffers, const Frame& frame, std::byte** out) const {
    std::ranges::transform(buffers, out, [&](const Buffer& each) { return resolve(each, frame); });
  }

  [[noreturn]] static void raise_fault(const Fault& fault) {
    const IndexCheck& check = *fault.check;
    const std::string value = check.is_unsigned
                                  ? std::to_string(static_cast<std::uint64_t>(fault.value))
                                  : std::to_string(fault.value);
    raise_stray_index(join(check.subject, " ", value, " is outside [", check.lowest, ", ",
                           check.bound, ")", At{check.location}));
  }

  Executor& executor_;
  CodeLoader& code_;
  Queue& queue_;
  Transfers& transfers_;
  const Replica& replica_;
  Recorder* recorder_;
  std::byte** buffers_;
  std::optional<Worker> worker_;
  /// That of the command in progress.
  std::string_view location_;
};

Executor::Executor(CodeLoader& code, const VariableStore& variables)
    : code_(code), variables_(variables), buffers_(code.executable().widest_command) {
  const Executable& executable = code.executable();
  code.device().require_support(executable.target);
  for (const CustomOp& op : executable.custom_ops) {
    custom_callers_.emplace_back(op,
                                 find_custom_kernel(op.kernel, code.device().kind(), op.location));
  }
  for (const CodeImage& unit : executable.code_units) {
    units_.push_back(unit.on_demand ? nullptr : code.load(units_.size()));
  }
  queue_ = code.device().create_queue(executable);
  // The spare cache line keeps workers from writing to the same one.
  constexpr std::size_t kSpareAddresses = 8;
  share_addresses_.assign(queue_->workers(),
                          std::vector<std::byte*>(executable.most_slots_in_share +
                                                  executable.widest_command + kSpareAddresses));
  for (const std::uint32_t entry : executable.entry_points) {
    const Function& function = executable.functions[entry];
    arena_bytes_ = std::max(arena_bytes_, function.frame_bytes);
    slots_.resize(std::max(slots_.size(), function.slots_with_callees));
  }
  arena_ = code.device().allocate(arena_bytes_);
}

void Executor::release(std::uint32_t unit) noexcept {
  queue_->forget_code(unit);
  units_[unit].reset();
}

void Executor::run(std::size_t program, Transfers& transfers, const Replica& replica,
                   Recorder* recorder) {
  const Executable& executable = code_.executable();
  const Function& entry = executable.functions[executable.entry_points[program]];
  queue_->begin(entry, replica.stop);
  const absl::Cleanup release_code = [&] {
    for (std::size_t unit = 0; unit < units_.size(); ++unit) {
      if (executable.code_units[unit].on_demand) release(unit);
    }
  };
  Run(*this, transfers, replica, recorder).execute(entry);
}

}  // namespace abele::runtime
