#pragma once

#include <functional>
#include <optional>

#include "abele/export.h"
#include "abele/function_transforms.h"
#include "abele/tensor.h"
#include "abele/tracing.h"

// How the layers that this thread calls build their ops. By default they evaluate, in float32.
namespace abele::nn {

/// What it leaves out stays as it is in the mode around it.
struct Mode {
  /// Dropout drops, and batch norms use and keep the statistics of the batch.
  std::optional<bool> training;
  /// From which dropout derives its own. It must differ in each step, and on each replica.
  std::optional<Tensor> seed;
  /// That of products, and so of what layers give. Parameters stay in float32.
  std::optional<DType> compute_dtype;
};

class ABELE_API ModeScope {
 public:
  explicit ModeScope(const Mode& mode, Location where = {});
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope();
};

ABELE_API bool is_training();
ABELE_API DType compute_dtype();
/// `t` in the compute dtype if it holds floats of up to 32 bits, and otherwise as it is.
ABELE_API Tensor to_compute_dtype(const Tensor& t, Location where = {});
/// A seed for a random op, unlike any other in this mode. The body of a loop needs a mode with a
/// seed of its own, or else each trip would get the same.
ABELE_API Tensor next_seed(Location where = {});

/// While it lives, seeds are derived alike from a start that the caller computes. So equal blocks
/// make equal graphs, and yet each gets the seeds that it would have without.
class ABELE_API BlockScope {
 public:
  explicit BlockScope(Location where = {});
  BlockScope(const BlockScope&) = delete;
  BlockScope& operator=(const BlockScope&) = delete;
  ~BlockScope();
};

/// `block(args...)` in a graph of its own, which blocks that make the same ops share.
template <typename Block, typename... Args>
auto call_block(const Block& block, const Args&... args) {
  const BlockScope scope(abele::detail::kNowhere);
  return outline(std::cref(block), abele::detail::kNowhere)(args...);
}

}  // namespace abele::nn
