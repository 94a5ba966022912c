#include "abele/optim/rules.h"

#include <cmath>

#include "abele/ops/elementwise.h"
#include "frontend/nn/checks.h"

namespace abele::optim {
namespace {

using nn::detail::Call;

/// 1 - beta^count. A beta near 1 would lose digits as a float32, and its logarithm does not.
Tensor bias_correction(double beta, const Tensor& count) {
  return -ops::expm1(count * std::log(beta));
}

}  // namespace

Rule sgd_rule(const SgdOptions& options, Location where) {
  const Call call{"SGD", where};
  call.not_negative("momentum", options.momentum);
  call.require(!options.nesterov || options.momentum > 0, "nesterov needs a momentum");
  Rule rule{.name = "SGD"};
  if (options.momentum > 0) rule.slots = {"momentum_buffer"};
  rule.apply = [options](Update& update) {
    Tensor direction = update.gradient;
    if (update.weight_decay != 0) direction = direction + update.weight_decay * update.weight;
    for (Tensor& velocity : update.slots) {
      velocity = options.momentum * velocity + direction;
      direction = options.nesterov ? direction + options.momentum * velocity : velocity;
    }
    update.weight = update.weight - update.lr * direction;
  };
  return rule;
}

Rule adamw_rule(const AdamOptions& options, Location where) {
  const Call call{"AdamW", where};
  call.fraction("each of betas", options.betas.first);
  call.fraction("each of betas", options.betas.second);
  call.not_negative("eps", options.eps);
  const auto apply = [options](Update& update) {
    const auto [beta1, beta2] = options.betas;
    const Tensor& gradient = update.gradient;
    Tensor& mean = update.slots[0];
    Tensor& square = update.slots[1];
    mean = beta1 * mean + (1 - beta1) * gradient;
    square = beta2 * square + (1 - beta2) * (gradient * gradient);

    const Tensor spread = ops::sqrt(square) * ops::rsqrt(bias_correction(beta2, update.count));
    const Tensor rate = update.lr / bias_correction(beta1, update.count);
    if (update.weight_decay != 0)
      update.weight = update.weight * (1 - update.lr * update.weight_decay);
    update.weight = update.weight - rate * mean / (spread + options.eps);
  };
  return {.name = "AdamW",
          .slots = {"exp_avg", "exp_avg_sq"},
          .default_weight_decay = 0.01,
          .apply = apply};
}

SGD::SGD(const nn::NamedParameters& parameters, const Options& options, const SgdOptions& sgd,
         Location where)
    : Optimizer(parameters, sgd_rule(sgd, where), options, where) {}

AdamW::AdamW(const nn::NamedParameters& parameters, const Options& options, const AdamOptions& adam,
             Location where)
    : Optimizer(parameters, adamw_rule(adam, where), options, where) {}

}  // namespace abele::optim
