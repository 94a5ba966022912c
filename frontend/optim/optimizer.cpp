// An optimizer's members and state. step.cpp builds its step.

#include "abele/optim/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "abele/nn/mode.h"
#include "frontend/nn/checks.h"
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
nn::SharedArray zeros_like(const Parameter& parameter) {
  static constexpr float kZero = 0;
  return {HostView(&kZero, float32, parameter.shape(), Strides(parameter.shape().size(), 0))};
}

/// Modules that are made as paths need them.
class Tree {
 public:
  explicit Tree(const nn::Module& root) : modules_{{"", root}} {}

  const nn::Module& at(const std::string& path) {
    if (const auto found = modules_.find(path); found != modules_.end()) return found->second;
    const std::size_t dot = path.rfind('.');
    const nn::Module& parent = at(dot == std::string::npos ? "" : path.substr(0, dot));
    return modules_.emplace(path, parent.add(path.substr(dot + 1), nn::Module())).first->second;
  }

 private:
  std::map<std::string, nn::Module> modules_;
};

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

  Tree tree(state_);
  const nn::Module& own = tree.at(std::string(nn::detail::kOptimizerName));
  const std::uint64_t seed = nn::draw_seed();
  own.add("seed", Parameter::state(std::array{static_cast<std::uint32_t>(seed >> 32),
                                              static_cast<std::uint32_t>(seed)}));
  own.add("lr", Parameter::state(HostArray::scalar(static_cast<float>(options.lr))));
  own.add("steps", Parameter::state(HostArray(int64, {})));
  own.add("updates", Parameter::state(HostArray(int64, {})));
  if (const auto& scaling = options_.loss_scaling) {
    own.add("loss_scale",
            Parameter::state(HostArray::scalar(static_cast<float>(scaling->initial))));
    own.add("good_steps", Parameter::state(HostArray(int64, {})));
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
      const Parameter zeros =
          Parameter::state(zeros_like(parameter), {options.shard_state, options.remote_state});
      member.slots.push_back(tree.at(path_of("state." + name)).add(slot, zeros, where));
    }
  }
  call.require(!members_.empty(), "there is no parameter to train");
}

double Optimizer::lr(Location where) const {
  return HostArray(state_.parameter(path_of("lr")).value(where)).item<float>();
}

void Optimizer::set_lr(double lr, Location where) const {
  check_rate({"set_lr", where}, "lr", lr);
  state_.parameter(path_of("lr")).set_value(HostArray::scalar(lr), where);
}

nn::NamedParameters Optimizer::trained() const {
  nn::NamedParameters parameters;
  for (const Member& member : members_) parameters.emplace_back(member.name, member.parameter);
  return parameters;
}

}  // namespace abele::optim
