#include "abele/optim/schedules.h"

#include <algorithm>
#include <numbers>

#include "abele/ops/elementwise.h"
#include "frontend/nn/checks.h"

namespace abele::optim {
namespace {

using nn::detail::Call;

/// `curve` goes from 1 to 0 as its argument goes from 0 to 1.
Schedule decay(const Call& call, std::int64_t total_steps, const DecayOptions& options,
               Tensor (*curve)(const Tensor&)) {
  const std::int64_t warm = options.warmup_steps;
  call.require(warm >= 0 && warm <= call.positive("total_steps", total_steps),
               "warmup_steps must lie in [0, ", total_steps, "], but is ", warm);
  call.not_negative("final_factor", options.final_factor);
  return [=](const Tensor& updates) {
    const Tensor progress =
        ops::clip((updates - warm) / std::max<std::int64_t>(total_steps - warm, 1), {0, 1});
    const Tensor decayed = options.final_factor + (1 - options.final_factor) * curve(progress);
    return warm == 0 ? decayed : ops::where(updates < warm, (updates + 1) / warm, decayed);
  };
}

}  // namespace

Schedule cosine(std::int64_t total_steps, const DecayOptions& options, Location where) {
  return decay({"cosine", where}, total_steps, options, [](const Tensor& progress) {
    // Unlike (1 + cos(pi p)) / 2, this keeps its digits near the end.
    const Tensor root = ops::sin((1 - progress) * (std::numbers::pi / 2));
    return root * root;
  });
}

Schedule linear(std::int64_t total_steps, const DecayOptions& options, Location where) {
  return decay({"linear", where}, total_steps, options,
               [](const Tensor& progress) { return 1 - progress; });
}

Schedule warmup(std::int64_t warmup_steps, Location where) {
  Call{"warmup", where}.positive("warmup_steps", warmup_steps);
  return [=](const Tensor& updates) { return ops::clip((updates + 1) / warmup_steps, {.max = 1}); };
}

Schedule step_decay(std::int64_t step_size, double gamma, Location where) {
  const Call call{"step_decay", where};
  call.positive("step_size", step_size);
  call.not_negative("gamma", gamma);
  return [=](const Tensor& updates) {
    return ops::pow(constant(gamma), ops::floor(updates / step_size));
  };
}

}  // namespace abele::optim
