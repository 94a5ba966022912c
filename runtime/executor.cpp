#include "runtime/executor.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "runtime/fail.h"
#include "runtime/print.h"
#include "runtime/status.h"

namespace abele::runtime {

LoadedCode::LoadedCode(const Device& device, const Executable& executable)
    : device_(device), executable_(executable) {
  device.require_support(executable.target);
  for (const std::string& code : executable.code_units) units_.push_back(device.load(code));
  for (const Kernel& kernel : executable.kernels) {
    kernels_.push_back(units_[kernel.code_unit]->find_kernel(kernel.symbol));
  }
}

/// One pass through a program.
class Executor::Run {
 public:
  Run(Executor& executor, Transfers& transfers, StopCheck& stop)
      : executor_(executor), code_(*executor.code_), transfers_(transfers), stop_(stop) {}

  void execute(const Function& entry) {
    execute(entry.commands, {executor_.arena_.get(), executor_.slots_.data(), entry.slot_count});
    if (faulty_launch_ != nullptr) raise_fault();
  }

 private:
  struct Frame {
    std::byte* memory;
    std::byte** slots;
    std::size_t slot_count;
  };

  void execute(const std::vector<Command>& commands, const Frame& frame) {
    for (const Command& command : commands) {
      location_ = command.location;
      std::visit([&](const auto& kind) { execute(kind, frame); }, command.kind);
    }
  }

  void execute(const Launch& launch, const Frame& frame) {
    void** buffers = executor_.launch_buffers_.data();
    resolve_all(launch.buffers, frame, buffers);
    const Fault fault = executor_.queue_->launch(code_.kernel(launch.kernel), launch, buffers);
    if (fault.check != 0 && faulty_launch_ == nullptr) {
      faulty_launch_ = &launch;
      fault_ = fault;
    }
  }

  void execute(const LibraryCall& call, const Frame& frame) {
    executor_.queue_->call_library(call.shape, resolve(call.lhs, frame), resolve(call.rhs, frame),
                                   resolve(call.result, frame));
  }

  void execute(const Copy& copy, const Frame& frame) {
    code_.device().copy(resolve(copy.source, frame), resolve(copy.destination, frame), copy.bytes);
  }

  void execute(const Receive& receive, const Frame& frame) {
    frame.slots[receive.slot] = transfers_.next(receive.stream, location_).data();
  }

  void execute(const Send& send, const Frame& frame) {
    const std::span<std::byte> element = transfers_.next(send.stream, location_);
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

  void execute(const Loop& loop, const Frame& frame) {
    for (std::int64_t trip = 0; loop.guard ? holds(*loop.guard, frame) : trip < loop.count;
         ++trip) {
      stop_();
      execute(loop.body, frame);
    }
  }

  void execute(const Branch& branch, const Frame& frame) {
    execute(holds(branch.condition, frame) ? branch.if_true : branch.if_false, frame);
  }

  bool holds(const Buffer& condition, const Frame& frame) const {
    std::byte truth{};
    code_.device().copy(resolve(condition, frame), &truth, 1);
    return truth != std::byte{0};
  }

  std::byte* resolve(const Buffer& buffer, const Frame& frame) const {
    if (buffer.place == Buffer::Place::frame) return frame.memory + buffer.position;
    if (buffer.place == Buffer::Place::slot) return frame.slots[buffer.position];
    return executor_.variables_[buffer.position].data();
  }

  template <typename Address>
  void resolve_all(const std::vector<Buffer>& buffers, const Frame& frame, Address* out) const {
    std::ranges::transform(buffers, out, [&](const Buffer& each) { return resolve(each, frame); });
  }

  [[noreturn]] void raise_fault() const {
    const std::vector<IndexCheck>& checks = faulty_launch_->checks;
    if (fault_.check < 1 || fault_.check > std::ssize(checks)) {
      fail<InternalError>("a kernel reported fault ", fault_.check, " of ", checks.size());
    }
    const IndexCheck& check = checks[fault_.check - 1];
    const std::string value = check.is_unsigned
                                  ? std::to_string(static_cast<std::uint64_t>(fault_.value))
                                  : std::to_string(fault_.value);
    raise_stray_index(join(check.subject, " ", value, " is outside [", check.lowest, ", ",
                           check.bound, ")", At{check.location}));
  }

  Executor& executor_;
  const LoadedCode& code_;
  Transfers& transfers_;
  StopCheck& stop_;
  /// That of the command in progress.
  std::string_view location_;
  const Launch* faulty_launch_ = nullptr;
  Fault fault_;
};

Executor::Executor(std::shared_ptr<const LoadedCode> code, const VariableStore& variables)
    : code_(std::move(code)),
      variables_(variables),
      queue_(code_->device().create_queue(code_->executable())),
      launch_buffers_(code_->executable().widest_launch) {
  const Executable& executable = code_->executable();
  for (const std::uint32_t entry : executable.entry_points) {
    const Function& function = executable.functions[entry];
    arena_bytes_ = std::max(arena_bytes_, function.frame_bytes);
    slots_.resize(std::max(slots_.size(), function.slots_with_callees));
  }
  arena_ = code_->device().allocate(arena_bytes_);
}

void Executor::run(std::size_t program, Transfers& transfers, StopCheck& stop) {
  const Executable& executable = code_->executable();
  const Function& entry = executable.functions[executable.entry_points[program]];
  queue_->require_ready_for(entry);
  Run(*this, transfers, stop).execute(entry);
}

}  // namespace abele::runtime
