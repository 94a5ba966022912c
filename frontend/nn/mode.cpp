#include "abele/nn/mode.h"

#include <cstdint>
#include <vector>

#include "abele/ops.h"
#include "frontend/nn/checks.h"

namespace abele::nn {
namespace {

struct Frame {
  Mode mode;
  std::uint32_t seeds_drawn = 0;
};

std::vector<Frame>& frames() {
  thread_local std::vector<Frame> open(1);
  return open;
}

Frame& top() { return frames().back(); }

/// A garbage collector may end a scope on a thread that never began one.
void leave() {
  if (frames().size() > 1) frames().pop_back();
}

/// Threefry gives independent streams for any two keys, so counting is enough.
Tensor seed_at(const Tensor& start, std::uint32_t count) {
  return start + ops::arange(0, 2, {.dtype = uint32}) * count;
}

}  // namespace

ModeScope::ModeScope(const Mode& mode, Location where) {
  const detail::Call call{"mode", where};
  const DType dtype = mode.compute_dtype;
  call.require(dtype == float32 || dtype == float16 || dtype == bfloat16,
               "compute_dtype must be float32, float16 or bfloat16, but is ", name_of(dtype));
  Frame frame{mode};
  if (mode.seed) {
    // Otherwise the seeds of neighbouring steps would overlap.
    const LocationScope blame(where);
    frame.mode.seed = ops::split_random_seed(*mode.seed, 1).front();
  }
  frames().push_back(frame);
}

ModeScope::~ModeScope() { leave(); }

bool is_training() { return top().mode.training; }

DType compute_dtype() { return top().mode.compute_dtype; }

Tensor to_compute_dtype(const Tensor& t, Location where) {
  const bool converts = t.dtype() == float32 && compute_dtype() != float32;
  return converts ? ops::cast(t, compute_dtype(), where) : t;
}

Tensor next_seed(Location where) {
  const LocationScope blame(where);
  Frame& frame = top();
  if (!frame.mode.seed) {
    detail::Call{"next_seed", where}.fail<RuntimeError>("random layers need a mode with a seed");
  }
  return seed_at(*frame.mode.seed, frame.seeds_drawn++);
}

BlockScope::BlockScope(Location where) {
  const LocationScope blame(where);
  Frame frame{top().mode};
  if (frame.mode.seed) frame.mode.seed = seed_at(*frame.mode.seed, top().seeds_drawn);
  frames().push_back(frame);
}

BlockScope::~BlockScope() {
  const std::uint32_t drawn = top().seeds_drawn;
  leave();
  top().seeds_drawn += drawn;
}

}  // namespace abele::nn
