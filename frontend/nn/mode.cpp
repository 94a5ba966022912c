#include "abele/nn/mode.h"

#include <cstdint>
#include <vector>

#include "abele/ops.h"
#include "frontend/nn/checks.h"

namespace abele::nn {
namespace {

struct Frame {
  bool is_training = false;
  DType compute_dtype = float32;
  std::optional<Tensor> seed;
  /// Where the seed was given.
  int loop_depth = 0;
  std::uint32_t seeds_drawn = 0;
  /// Whether its seeds go on from those of the frame below.
  bool continues = false;
};

std::vector<Frame>& frames() {
  thread_local std::vector<Frame> open(1);
  return open;
}

Frame& top() { return frames().back(); }

/// Threefry gives independent streams for any two keys, so counting is enough.
Tensor seed_at(const Tensor& start, std::uint32_t count) {
  return start + ops::arange(0, 2, {.dtype = uint32}) * count;
}

/// It counts from 0, so that equal blocks make equal ops.
Frame continuation() {
  Frame frame = top();
  if (frame.seed) frame.seed = seed_at(*frame.seed, frame.seeds_drawn);
  frame.seeds_drawn = 0;
  frame.continues = true;
  return frame;
}

/// A garbage collector may end a scope on a thread that never began one.
void leave() {
  if (frames().size() == 1) return;
  const std::uint32_t drawn = top().continues ? top().seeds_drawn : 0;
  frames().pop_back();
  top().seeds_drawn += drawn;
}

}  // namespace

ModeScope::ModeScope(const Mode& mode, Location where) {
  const LocationScope blame(where);
  const DType dtype = mode.compute_dtype.value_or(top().compute_dtype);
  detail::Call{"mode", where}.require(dtype == float32 || dtype == float16 || dtype == bfloat16,
                                      "compute_dtype must be float32, float16 or bfloat16, but is ",
                                      name_of(dtype));
  // Unsplit, the seeds of neighbouring steps would overlap.
  Frame frame = mode.seed ? Frame{.seed = ops::split_random_seed(*mode.seed, 1).front(),
                                  .loop_depth = loop_depth()}
                          : continuation();
  frame.is_training = mode.training.value_or(top().is_training);
  frame.compute_dtype = dtype;
  frames().push_back(frame);
}

ModeScope::~ModeScope() { leave(); }

bool is_training() { return top().is_training; }

DType compute_dtype() { return top().compute_dtype; }

Tensor to_compute_dtype(const Tensor& t, Location where) {
  const bool converts =
      is_floating_point(t.dtype()) && t.dtype() != float64 && t.dtype() != compute_dtype();
  return converts ? ops::cast(t, compute_dtype(), where) : t;
}

Tensor next_seed(Location where) {
  const LocationScope blame(where);
  const detail::Call call{"next_seed", where};
  Frame& frame = top();
  if (!frame.seed) call.fail<RuntimeError>("random layers need a mode with a seed");
  call.require<RuntimeError>(loop_depth() == frame.loop_depth,
                             "each trip of the loop would draw the same; in its body, open a mode "
                             "with a seed that differs from trip to trip");
  return seed_at(*frame.seed, frame.seeds_drawn++);
}

BlockScope::BlockScope(Location where) {
  const LocationScope blame(where);
  frames().push_back(continuation());
}

BlockScope::~BlockScope() { leave(); }

}  // namespace abele::nn
