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
        transfers_(transfers),
        replica_(replica),
        recorder_(recorder),
        buffers_(executor.buffers_.data()) {}

  void execute(const Function& entry) {
    const Frame frame{executor_.arena_.get(), executor_.slots_.data(), entry.slot_count};
    if (recorder_ == nullptr) {
      execute(entry.commands, frame);
    } else {
      timed(std::nullopt, [&] { execute(entry.commands, frame); });
    }
    if (failed_check_ != nullptr) raise_fault();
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
        timed(command.work, [&] { execute(command, frame); });
      }
    }
  }

  void execute(const Command& command, const Frame& frame) {
    location_ = command.location;
    std::visit([&](const auto& kind) { execute(kind, frame); }, command.kind);
  }

  /// What ends in an error has taken its time too.
  template <typename Action>
  void timed(std::optional<std::uint32_t> work, const Action& action) {
    const absl::Cleanup record = [&, start = Recorder::Clock::now()] {
      recorder_->record(work, start);
    };
    action();
  }

  void execute(const Launch& launch, const Frame& frame) {
    void* kernel = loaded(launch.kernel.code_unit)[launch.kernel.symbol];
    resolve_all(launch.buffers, frame, buffers_);
    if (worker_) return executor_.queue_->launch_on(worker_->number, kernel, launch, buffers_);
    const Fault fault = executor_.queue_->launch(kernel, launch, buffers_);
    if (fault.check == 0) return;
    if (fault.check < 0 || fault.check > std::ssize(launch.checks)) {
      fail<InternalError>("a kernel reported fault ", fault.check, " of ", launch.checks.size());
    }
    note_fault(launch.checks[fault.check - 1], fault.value);
  }

  void execute(const LibraryCall& call, const Frame& frame) {
    executor_.queue_->call_library(call.shape, resolve(call.lhs, frame), resolve(call.rhs, frame),
                                   resolve(call.result, frame));
  }

  void execute(const Copy& copy, const Frame& frame) {
    code_.device().copy(resolve(copy.source, frame), resolve(copy.destination, frame), copy.bytes);
  }

  void execute(const RemoteCopy& copy, const Frame& frame) {
    const auto offset = read<std::int64_t>(copy.offset, frame);
    const std::int64_t last = copy.check.bound - 1;
    const std::int64_t nearest =
        offset < 0 && copy.check.is_unsigned ? last : std::clamp<std::int64_t>(offset, 0, last);
    if (offset != nearest) note_fault(copy.check, offset);
    std::byte* entry = executor_.variables_[copy.variable].data() + nearest * copy.bytes;
    if (!copy.stores) {
      code_.device().copy(entry, resolve(copy.buffer, frame), copy.bytes);
    } else if (offset == nearest) {
      code_.device().copy(resolve(copy.buffer, frame), entry, copy.bytes);
    }
  }

  void execute(const CollectiveCall& call, const Frame& frame) {
    resolve_all(call.buffers, frame, executor_.buffers_.data());
    replica_.communicator.run(call.collective, call.topic, executor_.buffers_, location_,
                              replica_.stop);
  }

  void execute(const LoadCode& load, const Frame& /*frame*/) { loaded(load.unit); }

  void execute(const ReleaseCode& release, const Frame& /*frame*/) {
    executor_.units_[release.unit].reset();
  }

  void execute(const Receive& receive, const Frame& frame) {
    frame.slots[receive.slot] =
        transfers_.next(receive.stream, replica_.position, location_).data();
  }

  void execute(const Send& send, const Frame& frame) {
    const std::span<std::byte> element = transfers_.next(send.stream, replica_.position, location_);
    code_.device().copy(resolve(send.source, frame), element.data(), std::ssize(element));
  }

  void execute(const Print& command, const Frame& frame) {
    HostArray tensor(command.type.dtype, command.type.shape);
    code_.device().copy(resolve(command.source, frame), tensor.data(), command.type.bytes());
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
    executor_.queue_->share_out(call.shares, [&](int worker, std::int64_t share) {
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

  template <typename Number>
  Number read(const Buffer& buffer, const Frame& frame) const {
    Number number{};
    code_.device().copy(resolve(buffer, frame), &number, sizeof number);
    return number;
  }

  bool holds(const Buffer& condition, const Frame& frame) const {
    return read<std::uint8_t>(condition, frame) != 0;
  }

  std::byte* resolve(const Buffer& buffer, const Frame& frame) const {
    if (buffer.place == Buffer::Place::frame) return frame.memory + buffer.position;
    if (buffer.place == Buffer::Place::slot) return frame.slots[buffer.position];
    return executor_.variables_[buffer.position].data();
  }

  void resolve_all(const std::vector<Buffer>& buffers, const Frame& frame, std::byte** out) const {
    std::ranges::transform(buffers, out, [&](const Buffer& each) { return resolve(each, frame); });
  }

  void note_fault(const IndexCheck& check, std::int64_t index) {
    if (failed_check_ != nullptr) return;
    failed_check_ = &check;
    stray_index_ = index;
  }

  [[noreturn]] void raise_fault() const {
    const IndexCheck& check = *failed_check_;
    const std::string value = check.is_unsigned
                                  ? std::to_string(static_cast<std::uint64_t>(stray_index_))
                                  : std::to_string(stray_index_);
    raise_stray_index(join(check.subject, " ", value, " is outside [", check.lowest, ", ",
                           check.bound, ")", At{check.location}));
  }

  Executor& executor_;
  CodeLoader& code_;
  Transfers& transfers_;
  const Replica& replica_;
  Recorder* recorder_;
  std::byte** buffers_;
  std::optional<Worker> worker_;
  /// That of the command in progress.
  std::string_view location_;
  const IndexCheck* failed_check_ = nullptr;
  std::int64_t stray_index_ = 0;
};

Executor::Executor(CodeLoader& code, const VariableStore& variables)
    : code_(code), variables_(variables), buffers_(code.executable().widest_command) {
  const Executable& executable = code.executable();
  code.device().require_support(executable.target);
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

void Executor::run(std::size_t program, Transfers& transfers, const Replica& replica,
                   Recorder* recorder) {
  const Executable& executable = code_.executable();
  const Function& entry = executable.functions[executable.entry_points[program]];
  queue_->require_ready_for(entry);
  const absl::Cleanup release_code = [&] {
    for (std::size_t unit = 0; unit < units_.size(); ++unit) {
      if (executable.code_units[unit].on_demand) units_[unit].reset();
    }
  };
  Run(*this, transfers, replica, recorder).execute(entry);
}

}  // namespace abele::runtime
