#include <optional>
#include <utility>

#include "abele/nn/gradients.h"
#include "abele/nn/mode.h"
#include "abele/ops.h"
#include "abele/optim/optimizer.h"
#include "abele/subscript.h"
#include "frontend/nn/stored_models.h"
#include "frontend/optim/tally.h"

namespace abele::optim {
namespace {

namespace collectives = ops::collectives;
using nn::Parameter;
using Tensors = std::vector<Tensor>;

/// PyTorch's, in the divisor of the factor that clips.
constexpr double kNormEpsilon = 1e-6;

}  // namespace

class Optimizer::Step {
 public:
  Step(const Optimizer& optimizer, const Objective& objective, Location where)
      : optimizer_(optimizer),
        options_(optimizer.options_),
        objective_(objective),
        call_{"minimize", where},
        replicas_(get_ir().replication_factor()),
        is_sharded_(options_.shard_state && replicas_ > 1) {}

  Figures build(const Batch& batch) {
    require_same_frozen();
    const Tensor scale = options_.loss_scaling ? own("loss_scale").master() : constant(1.0);
    auto [gradients, sums] = accumulate(batch, scale);
    keep_state_equal();

    sums = detail::summed(sums);
    const Tensor weight = sums.at({-1});
    Figures figures;
    for (std::size_t i = 0; i < names_.size(); ++i)
      figures.emplace(names_[i], sums.at({i}) / weight);

    // Where there is nothing to divide by, the gradients of a plain step stay as they are.
    const bool is_plain =
        !is_weighted_ && !options_.loss_scaling && replicas_ * options_.accumulate == 1;
    const Tensor divisor = is_weighted_
                               ? ops::where(weight > 0, weight, constant(1.0))
                               : constant(replicas_ * options_.accumulate, {.dtype = float32});
    const Tensor factor = 1 / (scale * divisor);
    for (Tensor& gradient : gradients) {
      gradient = are_gradients_shards()
                     ? collectives::replicated_reduce_scatter(
                           gradient, {.configure_output_for_replicated_tensor_sharding = true})
                     : detail::summed(gradient);
      if (!is_plain) gradient = gradient * factor;
    }

    const bool clips_first = optimizer_.rule_.preconditioner.follows_clipping;
    Tensors next_state;
    if (!clips_first) next_state = precondition(gradients);
    if (options_.max_grad_norm || options_.loss_scaling) {
      const Tensor norm = norm_of(gradients);
      report(figures, "grad_norm", norm);
      clip(gradients, norm);
      if (options_.loss_scaling) is_good_ = ops::isfinite(norm);
    }
    if (clips_first) next_state = precondition(gradients);
    for (std::size_t i = 0; i < next_state.size(); ++i) {
      const Parameter& state = optimizer_.preconditioner_state_.at(i);
      state.assign(is_good_ ? ops::where(*is_good_, next_state[i], state.master()) : next_state[i]);
    }
    report(figures, "lr", update(gradients));
    if (options_.loss_scaling && is_good_) {
      report(figures, "loss_scale", scale);
      rescale(scale, *is_good_, options_.loss_scaling->growth_interval);
    }
    own("steps").assign(own("steps").master() + 1);
    return figures;
  }

 private:
  struct Sums {
    Tensors gradients;
    /// A Tally's.
    Tensor figures;
  };

  Parameter own(std::string_view name) const {
    return optimizer_.state_.parameter(join(nn::detail::kOptimizerName, ".", name));
  }

  void require_same_frozen() const {
    const auto require = [&](bool is_same, const std::string& name) {
      call_.require(is_same, "'", name,
                    "' was frozen or unfrozen after the optimizer was made; make a new one");
    };
    for (const Member& member : optimizer_.members_)
      require(!member.parameter.is_frozen(), member.name);
    for (const auto& [name, parameter] : optimizer_.frozen_) require(parameter.is_frozen(), name);
  }

  /// The parts of all replicas' batches are numbered through, so that a part gets the same seed
  /// however they are divided between replicas and accumulation.
  Tensor seeds() const {
    const std::int64_t parts = options_.accumulate;
    const Tensor all = ops::arange(0, replicas_ * parts, {.dtype = uint32});
    const Tensor numbers =
        replicas_ > 1 ? collectives::replicated_slice(all).reshape({parts}) : all;
    const Tensor steps = ops::broadcast_to(ops::cast(own("steps").master(), uint32), {parts});
    return own("seed").master() + ops::stack({steps, numbers}, 1);
  }

  Sums differentiate(const Batch& part, const Tensor& seed, const Tensor& scale) {
    std::vector<Parameter> parameters;
    parameters.reserve(optimizer_.members_.size());
    for (const Member& member : optimizer_.members_) parameters.push_back(member.parameter);
    const auto scaled_loss = [&]() -> Tensors {
      const nn::ModeScope mode(
          {.training = true, .seed = seed, .compute_dtype = options_.compute_dtype}, call_.where);
      const Figures figures = [&] {
        const LocationScope own_lines;
        return objective_(part);
      }();
      call_.require(figures.contains("loss"), "the objective gave no 'loss'");
      call_.require<TypeError>(is_floating_point(figures.at("loss").dtype()), "the loss is ",
                               nn::detail::describe(figures.at("loss")));
      const detail::Tally tally = detail::Tally::of(figures, 1, call_);
      names_ = tally.names;
      is_weighted_ = tally.is_weighted;
      const Tensor loss = ops::mean(ops::cast(figures.at("loss"), float32));
      return {loss * (is_weighted_ ? scale * tally.sums.at({-1}) : scale), tally.sums};
    };
    auto [results, gradients, assigned] = nn::value_and_grad(scaled_loss, parameters, call_.where);
    assigned_ = std::move(assigned);
    // The gradient of a mean of nothing may be NaN.
    if (is_weighted_) {
      for (Tensor& gradient : gradients)
        gradient = ops::where(results[1].at({-1}) > 0, gradient, constant(0.0));
    }
    return {std::move(gradients), results[1]};
  }

  Sums accumulate(const Batch& batch, const Tensor& scale) {
    const std::int64_t parts = options_.accumulate;
    if (parts == 1) return differentiate(batch, seeds().at({0}), scale);

    call_.require(!batch.empty(),
                  "to accumulate, it must be given the batch, which it cuts into parts");
    Tensors xs;
    for (const Tensor& whole : batch) {
      Shape shape = whole.shape();
      call_.require(!shape.empty() && shape.front() % parts == 0, "cannot cut ",
                    nn::detail::describe(whole), " into ", parts, " parts to accumulate");
      shape.front() /= parts;
      shape.insert(shape.begin(), parts);
      xs.push_back(whole.reshape(shape));
    }
    xs.push_back(seeds());
    Tensors zeros;
    for (const Member& member : optimizer_.members_)
      zeros.push_back(ops::init(member.parameter.shape(), float32));

    const auto add_part = [&](const Tensors& totals, const Tensors& own) -> ScanResult {
      auto [gradients, figures] = differentiate({own.begin(), own.end() - 1}, own.back(), scale);
      for (std::size_t i = 0; i < totals.size(); ++i) gradients[i] = totals[i] + gradients[i];
      return {gradients, {figures}};
    };
    const auto [gradients, figures] = ops::scan(add_part, zeros, xs);
    return {gradients, ops::sum(figures[0], {.axis = 0})};
  }

  /// A checkpoint holds the first replica's running statistics, so all go on from those.
  void keep_state_equal() const {
    if (replicas_ == 1) return;
    for (const Parameter& state : assigned_) state.assign(collectives::broadcast(state.master()));
  }

  bool are_gradients_shards() const {
    return is_sharded_ && !optimizer_.rule_.preconditioner.apply;
  }

  /// Gives the preconditioner's next state.
  Tensors precondition(Tensors& gradients) const {
    const auto& apply = optimizer_.rule_.preconditioner.apply;
    if (!apply) return {};
    const std::vector<Member>& members = optimizer_.members_;
    Preconditioning work{.count = ops::cast(own("updates").master(), float32) + 1};
    for (std::size_t i = 0; i < members.size(); ++i)
      work.gradients.emplace(members[i].parameter, gradients[i]);
    for (const Parameter& state : optimizer_.preconditioner_state_)
      work.state.push_back(state.master());
    apply(work);
    for (std::size_t i = 0; i < members.size(); ++i)
      gradients[i] = work.gradients.at(members[i].parameter);
    return work.state;
  }

  Tensor norm_of(const Tensors& gradients) const {
    Tensors squares;
    for (const Tensor& gradient : gradients) squares.push_back(ops::sumsquare(gradient));
    const Tensor total = ops::sum(ops::stack(squares));
    return ops::sqrt(are_gradients_shards() ? detail::summed(total) : total);
  }

  void clip(Tensors& gradients, const Tensor& norm) const {
    if (!options_.max_grad_norm) return;
    const Tensor factor = ops::clip(*options_.max_grad_norm / (norm + kNormEpsilon), {.max = 1});
    for (Tensor& gradient : gradients) gradient = gradient * factor;
  }

  /// Gives the learning rate.
  Tensor update(const Tensors& gradients) const {
    const Tensor updates = own("updates").master();
    const Tensor so_far = ops::cast(updates, float32);
    const Tensor stored = own("lr_factor").master();
    Tensor lr = ops::where(stored < 0, -stored, stored * options_.lr);
    if (options_.schedule) {
      const Tensor factor = options_.schedule(so_far);
      call_.require(factor.nelms() == 1, "the schedule gave ", nn::detail::describe(factor));
      lr = lr * ops::cast(factor, float32).reshape({});
    }
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      update(optimizer_.members_[i], gradients[i], lr, so_far + 1);
    }
    own("updates").assign(unless_skipped(updates + 1, updates));
    return lr;
  }

  void update(const Member& member, const Tensor& gradient, const Tensor& lr,
              const Tensor& count) const {
    const Tensor whole = member.parameter.master();
    Update before{.weight = is_sharded_ ? collectives::replica_sharded_slice(whole) : whole,
                  .gradient = is_sharded_ == are_gradients_shards()
                                  ? gradient
                                  : collectives::replica_sharded_slice(gradient),
                  .lr = member.lr_ratio == 1 ? lr : lr * member.lr_ratio,
                  .weight_decay = member.weight_decay,
                  .count = count};
    for (const Parameter& slot : member.slots) before.slots.push_back(slot.master());
    Update after = before;
    optimizer_.rule_.apply(after);
    for (std::size_t i = 0; i < member.slots.size(); ++i) {
      member.slots[i].assign(unless_skipped(after.slots.at(i), before.slots[i]));
    }
    const Tensor weight = unless_skipped(after.weight, before.weight);
    member.parameter.assign(
        is_sharded_ ? collectives::replicated_all_gather(weight, {.output_shape = "meta_shape"})
                    : weight);
  }

  Tensor unless_skipped(const Tensor& next, const Tensor& present) const {
    return is_good_ ? ops::where(*is_good_, next, present) : next;
  }

  void rescale(const Tensor& scale, const Tensor& is_good, std::int64_t interval) const {
    const Tensor streak = own("good_steps").master() + 1;
    const Tensor goes_on = is_good & (streak < interval);
    const Tensor changed = scale * ops::where(is_good, constant(2.0), constant(0.5));
    // From 0 or infinity there would be no way back.
    const Tensor is_usable = ops::isfinite(changed) & ops::isfinite(1 / changed);
    own("loss_scale").assign(ops::where(goes_on | ~is_usable, scale, changed));
    own("good_steps").assign(streak * ops::cast(goes_on, int64));
  }

  void report(Figures& figures, const std::string& name, const Tensor& value) const {
    call_.require(figures.emplace(name, value).second, "the name '", name,
                  "' is the optimizer's own");
  }

  const Optimizer& optimizer_;
  const Options& options_;
  const Objective& objective_;
  nn::detail::Call call_;
  std::int64_t replicas_;
  bool is_sharded_;

  // What tracing the objective has shown.
  std::vector<std::string> names_;
  bool is_weighted_ = false;
  std::vector<Parameter> assigned_;

  /// With loss scaling, whether the gradients are finite.
  std::optional<Tensor> is_good_;
};

Figures Optimizer::minimize(const Objective& objective, const Batch& batch, Location where) const {
  const LocationScope blame(where);
  return Step(*this, objective, where).build(batch);
}

}  // namespace abele::optim
