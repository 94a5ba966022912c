// The executor walks the program in every run, and this queue only notes what it is asked for. The
// notes go to the GPU as one stretch when the host needs a result, at a collective or a custom
// call, and now and then in a long loop. So calls, loops and branches need no analysis to be
// replayed as graphs.

#include "runtime/cuda/queue.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "runtime/cuda/collectives.h"
#include "runtime/cuda/fault_log.h"
#include "runtime/cuda/graph_cache.h"
#include "runtime/cuda/staging.h"
#include "runtime/cuda/timer.h"
#include "runtime/format/gpu_abi.h"
#include "runtime/variable_store.h"

namespace abele::runtime::cuda {
namespace {

constexpr std::size_t kLongestStretch = abi::gpu::FaultRecord::kRanks;
/// A loop is cut between trips after so many operations, so that its stretches come out equal.
constexpr std::size_t kStretchOfTrips = 128;

class GpuQueue final : public Queue {
 public:
  GpuQueue(const Context& context, const Executable& executable, const RuntimeKernels* kernels)
      : context_(context),
        streams_(context, executable, kernels),
        graphs_(context, streams_),
        staging_(context, executable.signature),
        faults_(context),
        timer_(context, streams_.main()),
        collectives_(context, streams_.main(), kernels),
        trips_begun_(context.create_event()) {}

  void begin(const Function& /*function*/, StopCheck& stop) override {
    // In the child of a fork, this throws.
    driver();
    stop_ = &stop;
    graphs_.begin_run();
  }

  void submit() override {
    if (stretch_.operations.empty()) return;
    const Context::Current current(context_);
    absl::Cleanup on_failure = [&] { lose_results(); };
    graphs_.issue(stretch_);
    faults_.end_stretch(streams_.main());
    std::move(on_failure).Cancel();
    clear_stretch();
    if (faults_.is_full()) wait();
  }

  void wait() override {
    const Context::Current current(context_);
    absl::Cleanup on_failure = [&] { lose_results(); };
    submit();
    collectives_.await_messages([&] { (*stop_)(); });
    driver().cuStreamSynchronize(streams_.main());
    std::move(on_failure).Cancel();
    settle();
  }

  // What was asked for before the failure still happens, as it has on a CPU.
  void abandon() noexcept override {
    context_.release([&] { submit(); });
    context_.release([&] {
      if (!collectives_.await_or_cut_messages()) lose_results();
    });
    context_.release([&] {
      streams_.drain();
      settle();
    });
    staging_.cancel_deliveries();
    timer_.discard();
  }

  void launch(void* kernel, const Launch& launch, std::byte* const* buffers) override {
    const std::size_t first = add_arguments({buffers, launch.buffers.size()});
    if (!launch.checks.empty()) {
      stretch_.arguments.insert(stretch_.arguments.end(),
                                {faults_.record(), faults_.enter(launch.checks)});
    }
    add(Stretch::Kernel{static_cast<CUfunction>(kernel), &launch, first});
  }

  void call_library(const LibraryCall& call, std::byte* const* buffers) override {
    add(Stretch::Library{&call, add_arguments({buffers, call.buffers.size()})});
  }

  // It is never part of a graph: the replays would skip whatever it does on the host. Between
  // stretches no transfer is under way beside the main stream, so the kernel needs no event.
  void lend_stream(absl::FunctionRef<void(void*)> kernel) override {
    const Context::Current current(context_);
    submit();
    kernel(streams_.main());
    ++since_pause_;
  }

  void run_collective(const CollectiveCall& call, std::span<std::byte* const> buffers,
                      std::string_view location, const Replica& replica) override {
    const Collectives::Request request{call, buffers, location, replica};
    const Context::Current current(context_);
    submit();
    // A barrier is for the hosts' sake, and so must wait for the GPU.
    const bool is_barrier = call.collective.kind == Collective::Kind::barrier;
    if (is_barrier || !collectives_.can_run(request)) return run_on_host(request);
    collectives_.run(request);
    ++since_pause_;
  }

  void copy(const std::byte* source, std::byte* destination, std::int64_t bytes) override {
    if (bytes != 0)
      add(Stretch::Copy{address_of(source), address_of(destination), bytes, /*is_transfer=*/false});
  }

  void copy_in(const std::byte* host, std::byte* destination, std::int64_t bytes) override {
    in_pieces(bytes, [&](std::int64_t offset, std::span<std::byte> staged) {
      std::copy_n(host + offset, staged.size(), staged.data());
      add(Stretch::Copy{address_of(staged.data()), address_of(destination + offset),
                        std::ssize(staged), /*is_transfer=*/true});
    });
  }

  void copy_out(const std::byte* source, std::byte* host, std::int64_t bytes) override {
    in_pieces(bytes, [&](std::int64_t offset, std::span<std::byte> staged) {
      staging_.deliver_later(staged, host + offset);
      add(Stretch::Copy{address_of(source + offset), address_of(staged.data()), std::ssize(staged),
                        /*is_transfer=*/true});
    });
  }

  void copy_remote(const RemoteCopy& copy, const VariableStore& variables, const std::byte* offset,
                   std::byte* buffer) override {
    // A file's pages are not pinned, so only the host can reach them.
    if (variables.is_remote_in_file()) return Queue::copy_remote(copy, variables, offset, buffer);
    // The program soon reuses the offset's memory, and would have to wait for the whole transfer.
    if (!offsets_) offsets_ = context_.allocate(kLongestStretch * sizeof(std::int64_t));
    std::byte* const kept_offset =
        offsets_.get() + stretch_.operations.size() * sizeof(std::int64_t);
    this->copy(offset, kept_offset, sizeof(std::int64_t));
    add(EntryCopy{.entries = address_of(variables[copy.variable].data()),
                  .entry_count = static_cast<std::uint64_t>(copy.check.bound),
                  .entry_bytes = static_cast<std::uint64_t>(copy.bytes),
                  .offset = address_of(kept_offset),
                  .buffer = address_of(buffer),
                  .fault_record = faults_.record(),
                  .fault_rank = faults_.enter({&copy.check, 1}),
                  .offset_is_unsigned = copy.check.is_unsigned,
                  .stores = copy.stores});
  }

  void end_trip() override {
    if (since_pause_ < kStretchOfTrips) return;
    since_pause_ = 0;
    // The host stays only so far ahead, so that a request to stop takes effect soon.
    const Context::Current current(context_);
    collectives_.await_messages([&] { (*stop_)(); });
    driver().cuEventSynchronize(trips_begun_.get());
    driver().cuEventRecord(trips_begun_.get(), streams_.main());
    submit();
  }

  void forget_code(std::uint32_t unit) noexcept override { graphs_.forget_code(unit); }

  void time(Recorder& recorder, std::uint32_t work, absl::FunctionRef<void()> action) override {
    const Context::Current current(context_);
    if (timer_.is_full()) wait();
    submit();
    timer_.start();
    action();
    submit();
    timer_.stop(recorder, work);
  }

  std::int64_t bytes() const override { return streams_.workspace_bytes() + collectives_.bytes(); }

 private:
  std::size_t add_arguments(std::span<std::byte* const> buffers) {
    const std::size_t first = stretch_.arguments.size();
    for (const std::byte* buffer : buffers) stretch_.arguments.push_back(address_of(buffer));
    return first;
  }

  void add(const Stretch::Operation& operation) {
    stretch_.operations.push_back(operation);
    ++since_pause_;
    if (stretch_.operations.size() == kLongestStretch) submit();
  }

  void clear_stretch() {
    stretch_.operations.clear();
    stretch_.arguments.clear();
  }

  /// Gives `visit` pinned memory for each part of a transfer, and the offset of that part.
  void in_pieces(std::int64_t bytes,
                 absl::FunctionRef<void(std::int64_t, std::span<std::byte>)> visit) {
    for (std::int64_t offset = 0; offset < bytes;) {
      const std::span<std::byte> staged = staging_.take(bytes - offset);
      if (staged.empty()) {
        wait();
        continue;
      }
      visit(offset, staged);
      offset += std::ssize(staged);
    }
  }

  void settle() {
    staging_.settle();
    since_pause_ = 0;
    note(faults_.collect());
    timer_.report();
  }

  /// For when some of the work may never happen.
  void lose_results() noexcept {
    clear_stretch();
    staging_.cancel_deliveries();
    faults_.discard();
  }

  void run_on_host(const Collectives::Request& request) {
    const std::vector<Buffer>& buffers = request.call.buffers;
    const std::size_t inputs = buffers.size() / 2;
    host_copies_.resize(std::max(host_copies_.size(), buffers.size()));
    host_buffers_.clear();
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      host_copies_[i].resize(buffers[i].bytes);
      host_buffers_.push_back(host_copies_[i].data());
      if (i < inputs) copy_out(request.buffers[i], host_buffers_[i], buffers[i].bytes);
    }
    wait();
    Queue::run_collective(request.call, host_buffers_, request.location, request.replica);
    for (std::size_t i = inputs; i < buffers.size(); ++i)
      copy_in(host_buffers_[i], request.buffers[i], buffers[i].bytes);
  }

  const Context& context_;
  Streams streams_;
  GraphCache graphs_;
  Staging staging_;
  FaultLog faults_;
  Timer timer_;
  Collectives collectives_;
  Owned<CUevent> trips_begun_;
  /// A place for each operation of a stretch.
  Memory offsets_;

  /// What has been asked for and not yet submitted.
  Stretch stretch_;
  /// The operations and collectives since the host last waited for the GPU.
  std::size_t since_pause_ = 0;
  StopCheck* stop_ = nullptr;
  std::vector<std::vector<std::byte>> host_copies_;
  std::vector<std::byte*> host_buffers_;
};

}  // namespace

std::unique_ptr<Queue> create_gpu_queue(const Context& context, const Executable& executable,
                                        const RuntimeKernels* kernels) {
  return std::make_unique<GpuQueue>(context, executable, kernels);
}

}  // namespace abele::runtime::cuda
