#pragma once

#include <cstdint>
#include <functional>

#include "abele/export.h"
#include "abele/tensor.h"

namespace abele::optim {

/// Builds the factor of the learning rate from the number of updates so far, a float32 scalar. It
/// is part of the step, so nothing is recompiled, and an export follows it too.
using Schedule = std::function<Tensor(const Tensor& updates)>;

struct DecayOptions {
  /// Update k of these, counted from 1, gets k / warmup_steps.
  std::int64_t warmup_steps = 0;
  /// The factor from `total_steps` on.
  double final_factor = 0;
};

// Each falls from 1 at the end of the warm-up.
ABELE_API Schedule cosine(std::int64_t total_steps, const DecayOptions& options = {},
                          Location where = {});
ABELE_API Schedule linear(std::int64_t total_steps, const DecayOptions& options = {},
                          Location where = {});

/// Stays at 1 after the warm-up.
ABELE_API Schedule warmup(std::int64_t warmup_steps, Location where = {});
/// Multiplies by `gamma` after each `step_size` updates.
ABELE_API Schedule step_decay(std::int64_t step_size, double gamma = 0.1, Location where = {});

}  // namespace abele::optim
