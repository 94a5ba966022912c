#include "abele/nn/norms.h"

#include <utility>
#include <vector>

#include "abele/context.h"
#include "abele/ops.h"
#include "frontend/nn/affine.h"

namespace abele::nn {
namespace {

using detail::Call;
using detail::own;

void add_gain(const Module& norm, const Call& call, std::int64_t features, double eps, bool bias) {
  call.not_negative("eps", eps);
  norm.add("weight",
           Parameter({call.positive("the number of features", features)}, init::constant(1)));
  if (bias) norm.add("bias", Parameter({features}, init::constant(0)));
}

/// The weight, and the bias or else zeros.
std::pair<Tensor, Tensor> gain_of(const Module& norm, Location where) {
  const Tensor weight = own(norm, "weight", where).master();
  const std::optional<Parameter> bias = norm.find("bias");
  return {weight, bias ? bias->master() : ops::init(weight.shape(), weight.dtype())};
}

struct Normalised {
  Tensor y;
  Tensor mean;
  Tensor variance;
};

Normalised by_own_batch(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  // With no momentum, the op gives the statistics of the batch.
  const Tensor zeros = ops::init(weight.shape(), float32);
  const auto [y, mean, variance] =
      ops::batch_norm(x, weight, bias, zeros, zeros, {.epsilon = eps, .momentum = 0});
  return {y, mean, variance};
}

Normalised by_all_batches(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const auto channel_means = [](const Tensor& t) {
    const Tensor own = ops::mean(ops::mean(t, {.axis = 2}), {.axis = 0});
    return ops::collectives::replicated_all_reduce(own, {.op = "mean"});
  };
  const Tensor wide = ops::cast(x, float32).reshape({x.shape()[0], x.shape()[1], -1});
  const Tensor mean = channel_means(wide);
  const Tensor centred = wide - ops::expand_dims(mean, 1);
  const Tensor variance = channel_means(centred * centred);
  return {ops::batch_norm_inference(x, weight, bias, mean, variance, {.epsilon = eps}), mean,
          variance};
}

}  // namespace

LayerNorm::LayerNorm(std::int64_t features, const LayerNormOptions& options, Location where)
    : eps_(options.eps) {
  add_gain(*this, {"LayerNorm", where}, features, eps_, options.bias);
}

Tensor LayerNorm::operator()(const Tensor& x, Location where) const {
  const LocationScope blame(where);
  const auto [weight, bias] = gain_of(*this, where);
  return ops::layer_norm(x, weight, bias, eps_);
}

RMSNorm::RMSNorm(std::int64_t features, double eps, Location where) : eps_(eps) {
  add_gain(*this, {"RMSNorm", where}, features, eps, /*bias=*/false);
}

Tensor RMSNorm::operator()(const Tensor& x, Location where) const {
  return ops::rms_norm(x, own(*this, "weight", where).master(where), eps_, where);
}

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels, double eps, Location where)
    : groups_(num_groups), eps_(eps) {
  const Call call{"GroupNorm", where};
  call.require(num_channels % call.positive("num_groups", num_groups) == 0, num_channels,
               " channels cannot be divided into ", num_groups, " groups");
  add_gain(*this, call, num_channels, eps, /*bias=*/true);
}

Tensor GroupNorm::operator()(const Tensor& x, Location where) const {
  const LocationScope blame(where);
  const auto [weight, bias] = gain_of(*this, where);
  return ops::group_norm(x, weight, bias, groups_, eps_);
}

BatchNorm::BatchNorm(std::int64_t num_features, const BatchNormOptions& options, Location where)
    : options_(options) {
  const Call call{"BatchNorm", where};
  call.require(options.momentum >= 0 && options.momentum <= 1,
               "momentum must lie in [0, 1], but is ", options.momentum);
  add_gain(*this, call, num_features, options.eps, /*bias=*/true);
  add("running_mean", Parameter::state(std::vector<float>(num_features, 0)));
  add("running_var", Parameter::state(std::vector<float>(num_features, 1)));
  add("num_batches_tracked", Parameter::state(HostArray(int64, {})));
}

Tensor BatchNorm::operator()(const Tensor& x, Location where) const {
  const LocationScope blame(where);
  const auto [weight, bias] = gain_of(*this, where);
  const Parameter mean = own(*this, "running_mean", where);
  const Parameter variance = own(*this, "running_var", where);
  if (!is_training() || mean.is_frozen()) {
    return ops::batch_norm_inference(x, weight, bias, mean, variance, {.epsilon = options_.eps});
  }
  const std::int64_t sharers = options_.sync && x.rank() > 1 ? get_ir().replication_factor() : 1;
  const auto [y, batch_mean, batch_variance] =
      (sharers > 1 ? by_all_batches : by_own_batch)(x, weight, bias, options_.eps);
  const std::int64_t count = sharers * x.nelms() / weight.nelms();
  Call{"BatchNorm", where}.require(
      count > 1, "training needs more than one value for each channel, got ", detail::describe(x));
  const double share = options_.momentum;
  const double unbiasing = static_cast<double>(count) / static_cast<double>(count - 1);
  const auto blend = [&](const Parameter& running, const Tensor& latest) {
    const Tensor next = (1 - share) * running.master() + share * latest.detach();
    // Loss scaling skips a step that overflows, which must then leave nothing behind.
    running.assign(x.dtype() == float16 ? ops::where(ops::isfinite(next), next, running.master())
                                        : next);
  };
  blend(mean, batch_mean);
  blend(variance, unbiasing * batch_variance);
  const Parameter batches = own(*this, "num_batches_tracked", where);
  batches.assign(batches.master() + 1);
  return y;
}

}  // namespace abele::nn
