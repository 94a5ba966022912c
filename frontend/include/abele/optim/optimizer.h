#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/nn/module.h"
#include "abele/optim/objective.h"
#include "abele/optim/schedules.h"

namespace abele::optim {

/// Settings for the parameters whose names match. Of several groups that do, the first counts.
struct Group {
  nn::Patterns names;
  std::optional<double> lr;
  std::optional<double> weight_decay;
};

/// The loss is multiplied by a scale, so that small gradients survive in 16 bits. A step whose
/// gradients are not finite is skipped, and halves the scale.
struct LossScaling {
  double initial = 65536;
  /// So many good steps in a row double it.
  std::int64_t growth_interval = 2000;
};

struct Options {
  double lr = 1e-3;
  /// By default, the rule's own.
  std::optional<double> weight_decay;
  std::vector<Group> groups;
  Schedule schedule;
  /// The gradients are scaled down together until their norm is no greater.
  std::optional<double> max_grad_norm;
  /// A step cuts its batch into so many parts, which take turns.
  std::int64_t accumulate = 1;
  DType compute_dtype = float32;
  /// By default it is on for float16 alone.
  std::optional<LossScaling> loss_scaling;
  /// Each replica keeps, and updates, one part of the state.
  bool shard_state = false;
  /// The state lies in remote memory.
  bool remote_state = false;
};

/// The update of one parameter. If the state is sharded, so are all its tensors, and the update
/// must treat each element by itself.
struct Update {
  /// The rule gives these two their next values.
  Tensor weight;
  std::vector<Tensor> slots;
  Tensor gradient;
  Tensor lr;
  double weight_decay;
  /// This update's number, from 1, as a float32.
  Tensor count;
};

/// What a Preconditioner reads, and gives new values.
struct Preconditioning {
  /// Whole, and averaged over the parts and the replicas.
  std::unordered_map<nn::Parameter, Tensor> gradients;
  std::vector<Tensor> state;
  /// This update's number, from 1, as a float32.
  Tensor count;
};

/// Changes all gradients together, before any update.
struct Preconditioner {
  /// Paths and shapes. Each starts as zeros, and cannot be sharded.
  std::vector<std::pair<std::string, Shape>> state;
  /// Otherwise its results are clipped.
  bool follows_clipping = false;
  std::function<void(Preconditioning&)> apply;
};

struct Rule {
  /// For messages.
  std::string name;
  /// The state that each parameter gets, which starts as zeros.
  std::vector<std::string> slots;
  double default_weight_decay = 0;
  std::function<void(Update&)> apply;
  /// There is none if its `apply` is empty.
  Preconditioner preconditioner;
};

/// Builds training steps for the parameters that are not frozen when it is made. Copies share their
/// state.
class ABELE_API Optimizer {
 public:
  Optimizer(const nn::NamedParameters& parameters, Rule rule, const Options& options,
            Location where = {});

  /// Adds a step to the current graph: `objective` in training mode, its gradients, their mean over
  /// the replicas, and the update. Gives the means of its figures, with "lr" and, if they are in
  /// use, "grad_norm" and "loss_scale".
  Figures minimize(const Objective& objective, const Batch& batch = {}, Location where = {}) const;

  /// Whether `minimize` adds a figure of that name by itself.
  static bool is_own_figure(std::string_view name) {
    return name == "lr" || name == "grad_norm" || name == "loss_scale";
  }

  const Options& options() const { return options_; }
  /// That of the parameters in no group, before the schedule. The groups' change in proportion.
  double lr(Location where = {}) const;
  void set_lr(double lr, Location where = {}) const;
  /// All that a checkpoint must hold.
  const nn::Module& state() const { return state_; }
  nn::NamedParameters trained() const;

 private:
  struct Member {
    std::string name;
    nn::Parameter parameter;
    double lr_ratio;
    double weight_decay;
    std::vector<nn::Parameter> slots;
  };
  class Step;

  Rule rule_;
  Options options_;
  std::vector<Member> members_;
  nn::NamedParameters frozen_;
  std::vector<nn::Parameter> preconditioner_state_;
  nn::Module state_;
};

}  // namespace abele::optim
