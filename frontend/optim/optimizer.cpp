// An optimizer's members and state. step.cpp builds its step.

#include "abele/optim/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "abele/nn/mode.h"
#include "frontend/nn/checks.h"
#include "frontend/nn/path_tree.h"
#include "frontend/nn/stored_models.h"

namespace abele::optim {
namespace {

using nn::Parameter;
using nn::detail::Call;

void check_rate(const Call& call, std::string_view name, double value) {
  call.require(value >= 0 && std::isfinite(value), name,
               " must be finite and not negative, but is ", value);
}

void check(const Options& options, const Call& call) {
  check_rate(call, "lr", options.lr);
  check_rate(call, "weight_decay", options.weight_decay.value_or(0));
  for (const Group& group : options.groups) {
    check_rate(call, "a group's lr", group.lr.value_or(0));
    check_rate(call, "a group's weight_decay", group.weight_decay.value_or(0));
    call.require(options.lr > 0 || group.lr.value_or(0) == 0,
                 "the groups' rates are kept in proportion to lr, so that cannot be 0");
  }
  call.require(options.max_grad_norm.value_or(1) > 0, "max_grad_norm must be positive");
  call.positive("accumulate", options.accumulate);
  const nn::ModeScope valid({.compute_dtype = options.compute_dtype}, call.where);
  if (const auto& scaling = options.loss_scaling) {
    call.require(scaling->initial > 0 && std::isfinite(static_cast<float>(scaling->initial)),
                 "the loss scale must be positive and finite");
    call.positive("growth_interval", scaling->growth_interval);
  }
}

void require_matches(const std::vector<Group>& groups, const nn::NamedParameters& parameters,
                     const Call& call) {
  for (const Group& group : groups) {
    for (const std::string& pattern : group.names) {
      const auto fits = [&](const auto& entry) { return nn::matches(pattern, entry.first); };
      call.require(std::ranges::any_of(parameters, fits), "'", pattern, "' matches no parameter");
    }
  }
}

Group group_of(const std::string& name, const std::vector<Group>& groups) {
  const auto found = std::ranges::find_if(groups, [&](const Group& group) {
    return std::ranges::any_of(group.names,
                               [&](const auto& pattern) { return nn::matches(pattern, name); });
  });
  return found != groups.end() ? *found : Group();
}

/// It takes no memory, however large it is.
Parameter zeros(const Shape& shape, nn::Storage storage) {
  static constexpr float kZero = 0;
  return Parameter::state(
      nn::SharedArray{HostView(&kZero, float32, shape, Strides(shape.size(), 0))}, storage);
}

std::string path_of(std::string_view name) { return join(nn::detail::kOptimizerName, ".", name); }

}  // namespace

Optimizer::Optimizer(const nn::NamedParameters& parameters, Rule rule, const Options& options,
                     Location where)
    : rule_(std::move(rule)), options_(options) {
  const Call call{rule_.name, where};
  if (options.compute_dtype == float16 && !options.loss_scaling)
    options_.loss_scaling = LossScaling();
  check(options_, call);
  require_matches(options.groups, parameters, call);

  nn::detail::PathTree tree(state_);
  const std::uint64_t seed = nn::draw_seed();
  tree.add(path_of("seed"), Parameter::state(std::array{static_cast<std::uint32_t>(seed >> 32),
                                                        static_cast<std::uint32_t>(seed)}));
  tree.add(path_of("lr_factor"), Parameter::state(HostArray::scalar(1.0F)));
  tree.add(path_of("steps"), Parameter::state(HostArray(int64, {})));
  tree.add(path_of("updates"), Parameter::state(HostArray(int64, {})));
  if (const auto& scaling = options_.loss_scaling) {
    tree.add(path_of("loss_scale"),
             Parameter::state(HostArray::scalar(static_cast<float>(scaling->initial))));
    tree.add(path_of("good_steps"), Parameter::state(HostArray(int64, {})));
  }

  std::set<std::string> names;
  std::set<const void*> seen;
  for (const auto& [name, parameter] : parameters) {
    if (parameter.is_state() || !seen.insert(parameter.data().get()).second) continue;
    call.require(names.insert(name).second, "two parameters are called '", name, "'");
    if (parameter.is_frozen()) {
      frozen_.emplace_back(name, parameter);
      continue;
    }
    call.require<TypeError>(parameter.dtype() == float32, "'", name, "' is ",
                            name_of(parameter.dtype()),
                            ", but must be float32 or frozen; compute_dtype gives 16-bit products");
    const Group group = group_of(name, options.groups);
    Member& member = members_.emplace_back(Member{
        name, parameter, group.lr && options.lr > 0 ? *group.lr / options.lr : 1,
        group.weight_decay.value_or(options.weight_decay.value_or(rule_.default_weight_decay))});
    for (const std::string& slot : rule_.slots) {
      member.slots.push_back(
          tree.add(path_of(join("state.", name, ".", slot)),
                   zeros(parameter.shape(), {options.shard_state, options.remote_state})));
    }
  }
  for (const auto& [path, shape] : rule_.preconditioner.state) {
    call.require(!options.shard_state,
                 "its state cannot be sharded; remote_state also spares the device");
    preconditioner_state_.push_back(
        tree.add(path_of("state." + path), zeros(shape, {.remote = options.remote_state})));
  }
  call.require(!members_.empty(), "there is no parameter to train");
}

// The state holds the rate as a multiple of the option's, so that a resumed run heeds a new one.
// Where that is 0, it holds the rate itself, negated.
double Optimizer::lr(Location where) const {
  const auto factor = HostArray(state_.parameter(path_of("lr_factor")).value(where)).item<float>();
  return factor < 0 ? -factor : factor * options_.lr;
}

void Optimizer::set_lr(double lr, Location where) const {
  check_rate({"set_lr", where}, "lr", lr);
  const double factor = options_.lr > 0 ? lr / options_.lr : 0 - lr;
  state_.parameter(path_of("lr_factor")).set_value(HostArray::scalar(factor), where);
}

nn::NamedParameters Optimizer::trained() const {
  nn::NamedParameters parameters;
  for (const Member& member : members_) parameters.emplace_back(member.name, member.parameter);
  return parameters;
}

}  // namespace abele::optim
