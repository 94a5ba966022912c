#include "runtime/cuda/graph_cache.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <utility>

#include "abele/error.h"
#include "absl/cleanup/cleanup.h"
#include "runtime/environment.h"

namespace abele::runtime::cuda {
namespace {

/// Each takes some kilobytes in a graph. Stretches beyond this are always issued plainly.
constexpr std::size_t kMaxOperations = 1 << 15;
constexpr std::uint64_t kRunsUntilStale = 8;
constexpr int kMaxFailedCaptures = 3;

bool are_graphs_off() { return environment("ABELE_CUDA_GRAPHS") == "0"; }

}  // namespace

// The trips of a loop may differ only in where their transfers lie in the host's memory.
std::size_t GraphCache::Hash::operator()(const Stretch& stretch) const {
  const auto bytes = std::as_bytes(std::span(stretch.arguments));
  std::size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  for (const Stretch::Operation& operation : stretch.operations) {
    const auto* copy = std::get_if<Stretch::Copy>(&operation);
    hash = 31 * hash + (copy != nullptr ? copy->source + copy->destination : operation.index());
  }
  return hash;
}

GraphCache::GraphCache(const Context& context, Streams& streams)
    : context_(context), streams_(streams), room_(are_graphs_off() ? 0 : kMaxOperations) {}

template <typename Predicate>
void GraphCache::drop_if(const Predicate& goes) {
  std::erase_if(known_, [&](const auto& entry) {
    if (!goes(entry.first, entry.second)) return false;
    room_ += entry.first.operations.size();
    return true;
  });
}

void GraphCache::begin_run() {
  ++run_;
  if (!std::exchange(was_full_, false)) return;
  drop_if(
      [&](const Stretch&, const Known& known) { return known.last_run + kRunsUntilStale < run_; });
}

void GraphCache::issue(const Stretch& stretch) {
  const auto found = known_.find(stretch);
  if (found == known_.end()) {
    const std::size_t size = stretch.operations.size();
    was_full_ |= size > room_;
    if (size > 1 && size <= room_) {
      known_[stretch].last_run = run_;
      room_ -= size;
    }
    return streams_.issue(stretch);
  }

  Known& known = found->second;
  known.last_run = run_;
  try {
    if (!known.graph && known.failed_captures < kMaxFailedCaptures) known.graph = capture(stretch);
  } catch (const Error&) {
    // Another thread that waits for the whole GPU spoils a capture, and some library calls allow
    // none. Nothing has run yet, and a fault in the work itself shows again below.
    ++known.failed_captures;
  }
  if (!known.graph) return streams_.issue(stretch);
  driver().cuGraphLaunch(known.graph.get(), streams_.main());
}

Owned<CUgraphExec> GraphCache::capture(const Stretch& stretch) {
  CUgraph graph = nullptr;
  // In the global mode, other replicas and libraries could not allocate meanwhile.
  driver().cuStreamBeginCapture(streams_.main(), CU_STREAM_CAPTURE_MODE_RELAXED);
  absl::Cleanup give_up = [&] {
    // This mostly fails, as the streams have not joined, but it ends the capture even so.
    context_.release([&] {
      if (driver().cuStreamEndCapture.attempt(streams_.main(), &graph) == CUDA_SUCCESS)
        driver().cuGraphDestroy(graph);
    });
  };
  streams_.issue(stretch);
  std::move(give_up).Cancel();
  driver().cuStreamEndCapture(streams_.main(), &graph);

  const Owned<CUgraph> owned = context_.own(graph, driver().cuGraphDestroy);
  CUgraphExec ready = nullptr;
  driver().cuGraphInstantiate(&ready, graph, /*flags=*/0);
  return context_.own(ready, driver().cuGraphExecDestroy);
}

void GraphCache::forget_code(std::uint32_t unit) noexcept {
  const auto is_of_unit = [&](const Stretch::Operation& operation) {
    const auto* kernel = std::get_if<Stretch::Kernel>(&operation);
    return kernel != nullptr && kernel->launch->kernel.code_unit == unit;
  };
  drop_if([&](const Stretch& stretch, const Known&) {
    return std::ranges::any_of(stretch.operations, is_of_unit);
  });
}

}  // namespace abele::runtime::cuda
