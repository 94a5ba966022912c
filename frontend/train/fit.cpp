// The loop. All its position is in the Progress, so that it can go on from any checkpoint.

#include <algorithm>
#include <iterator>
#include <limits>
#include <memory>
#include <unordered_set>
#include <utility>

#include "frontend/train/loader.h"
#include "frontend/train/preparation.h"
#include "frontend/train/restoring.h"
#include "frontend/train/resumption.h"
#include "frontend/train/trainer_state.h"
#include "frontend/train/validation.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

class Fit {
 public:
  Fit(Trainer& trainer, TrainerState& state, const optim::Optimizer& optimizer, const Data& data,
      const std::optional<Data>& validation, const StopSignal& signal, Location where)
      : trainer_(trainer),
        state_(state),
        options_(state.options),
        progress_(state.progress),
        optimizer_(optimizer),
        data_(data),
        validation_(validation),
        signal_(signal),
        trained_(optimizer.trained()),
        where_(where),
        per_replica_(data.options().batch_size * optimizer.options().accumulate),
        per_step_(per_replica_ * state.replication.total) {
    state.has_validation = validation.has_value();
    progress_.shuffle_seed = data.options().seed;
    if (const std::optional size = data.size()) {
      if (*size < per_step_) refuse_data();
      state.steps_per_epoch = *size / per_step_;
    }
  }

  void run(const optim::Objective& objective) {
    notify(&Callback::on_fit_start);
    while (has_steps_left() || has_loose_ends()) {
      if (progress_.is_epoch_finished) {
        if (progress_.epoch + 1 >= options_.max_epochs.value_or(kNoLimit)) break;
        begin_next_epoch();
      }
      if (progress_.epoch >= options_.max_epochs.value_or(kNoLimit)) break;
      std::unique_ptr<Reader> reader = open_reader(data_, progress_.epoch, progress_.shuffle_seed);
      if (!state_.programs) compile(objective, reader->specs());
      if (!run_epoch(std::move(reader))) break;
    }
    if (state_.programs) validate(/*notifies=*/false);
    trainer_.gather();
    notify(&Callback::on_train_end);
  }

 private:
  [[noreturn]] void refuse_data() const {
    fail<ValueError>("fit: the data does not fill one step, which takes ", per_step_, " samples");
  }

  void notify(void (Callback::*hook)(Trainer&)) {
    for (const auto& callback : options_.callbacks) ((*callback).*hook)(trainer_);
  }

  bool has_steps_left() {
    state_.is_asked_to_stop = trainer_.any(state_.is_asked_to_stop);
    return !state_.is_asked_to_stop && progress_.step < options_.max_steps.value_or(kNoLimit);
  }

  /// Whether the run that is resumed was saved between its last step and what follows from that.
  bool has_loose_ends() const {
    return !progress_.is_step_finished || (!progress_.is_epoch_finished && has_used_all_arrays());
  }

  bool has_used_all_arrays() const {
    const std::optional size = data_.size();
    return size && *size - progress_.samples_in_epoch < per_step_;
  }

  void while_waiting() {
    state_.poll();
    // Several processes agree on a stop only between two steps.
    if (state_.replication.processes() == 1 && options_.resume_dir && signal_.has_come())
      save_and_stop(trainer_, *options_.resume_dir);
  }

  void begin_next_epoch() {
    ++progress_.epoch;
    progress_.is_epoch_finished = false;
    progress_.step_in_epoch = progress_.samples_in_epoch = 0;
    progress_.epoch_sums.clear();
  }

  void compile(const optim::Objective& objective, const SampleSpecs& specs) {
    Recipe recipe{.replication = state_.replication,
                  .session = options_.session,
                  .objective = objective,
                  .compute_dtype = optimizer_.options().compute_dtype,
                  .training = Recipe::Training{optimizer_, specs, per_replica_}};
    if (validation_) plan_validation(*validation_, *open_validation(*validation_), recipe);
    specs_ = specs;
    state_.programs = std::make_unique<Programs>(std::move(recipe), where_);
    require_all_saved();
  }

  void require_all_saved() const {
    std::unordered_set<nn::Parameter> saved;
    for (const nn::Module& module : {state_.model, state_.optimizer_state}) {
      for (const auto& [name, parameter] : module.parameters_and_state()) saved.insert(parameter);
    }
    std::vector<nn::Parameter> changing = state_.programs->link().assigned();
    std::ranges::copy_if(
        state_.programs->link().parameters(), std::back_inserter(changing),
        [](const nn::Parameter& each) { return !each.is_state() && !each.is_frozen(); });
    for (const nn::Parameter& parameter : changing) {
      if (saved.contains(parameter)) continue;
      fail<ValueError>(
          "fit: the objective uses '", parameter.name(), "', ",
          to_string(parameter.dtype(), parameter.shape()),
          ", which the model, and so a checkpoint, lacks; add it to the model, or freeze it");
    }
  }

  std::unique_ptr<Reader> open_validation(const Data& data) const {
    return explained("validation: ",
                     [&] { return open_reader(data, progress_.epoch, data.options().seed); });
  }

  /// Says whether the epoch has ended, and was not cut short.
  bool run_epoch(std::unique_ptr<Reader> reader) {
    if (reader->specs() != specs_) {
      fail<ValueError>("fit: the samples of epoch ", progress_.epoch, " are ",
                       describe(reader->specs()), ", but were ", describe(specs_));
    }
    if (progress_.samples_in_epoch == 0) notify(&Callback::on_train_epoch_start);
    if (!progress_.is_step_finished) finish_step();
    reader->skip(progress_.samples_in_epoch);
    const Replication& replicas = state_.replication;
    const Share share{per_step_, replicas.offset * per_replica_, replicas.local * per_replica_,
                      /*keeps_short=*/false};
    Loader loader(std::move(reader), share, data_);
    while (!has_used_all_arrays()) {
      if (!has_steps_left()) return false;
      const std::optional<Round> round = loader.next([&] { while_waiting(); });
      if (!round) break;
      step(round->arrays);
    }
    if (progress_.step_in_epoch == 0) refuse_data();
    end_epoch();
    return true;
  }

  void step(const Chunk& samples) {
    for (const auto& [name, parameter] : trained_) {
      if (parameter.is_frozen())
        fail<ValueError>("fit: '", name,
                         "' was frozen after the optimizer was made; make a new one");
    }
    const Metrics figures = state_.programs->train(samples);
    ++progress_.step;
    ++progress_.step_in_epoch;
    progress_.samples_in_epoch += per_step_;
    Metrics named;
    for (const auto& [name, value] : figures) {
      named.emplace(optim::Optimizer::is_own_figure(name) ? name : "train_" + name, value);
      if (!optim::Optimizer::is_own_figure(name)) progress_.epoch_sums[name] += value;
    }
    record(named, progress_.step % options_.log_every_n_steps == 0);
    progress_.is_step_finished = false;
    finish_step();
  }

  void finish_step() {
    state_.poll();
    if (progress_.step % options_.validate_every_n_steps.value_or(kNoLimit) == 0) validate();
    progress_.is_step_finished = true;
    notify(&Callback::on_train_batch_end);
  }

  void end_epoch() {
    Metrics means;
    for (const auto& [name, sum] : progress_.epoch_sums) {
      means.emplace("train_" + name + "_epoch", sum / static_cast<double>(progress_.step_in_epoch));
    }
    record(means, /*is_logged=*/true);
    if ((progress_.epoch + 1) % options_.validate_every_n_epochs == 0) validate();
    progress_.is_epoch_finished = true;
    notify(&Callback::on_train_epoch_end);
  }

  /// Callbacks do not hear of one that an unbroken run would not have made.
  void validate(bool notifies = true) {
    if (!validation_) return;
    if (progress_.validated_step != progress_.step || (notifies && progress_.is_validation_extra)) {
      const auto after_round = [&] {
        state_.poll();
        if (notifies) notify(&Callback::on_validation_batch_end);
      };
      Metrics named;
      for (const auto& [name, mean] : detail::validate(
               *validation_, open_validation(*validation_), state_.programs, after_round,
               [&] { while_waiting(); }, where_)) {
        named.emplace("val_" + name, mean);
      }
      progress_.validated_step = progress_.step;
      progress_.is_validation_extra = !notifies;
      record(named, /*is_logged=*/true);
      if (notifies) notify(&Callback::on_validation_end);
    }
  }

  void record(const Metrics& metrics, bool is_logged) {
    for (const auto& [name, value] : metrics) progress_.metrics[name] = value;
    if (is_logged && state_.log) state_.log->add(progress_.step, metrics);
  }

  Trainer& trainer_;
  TrainerState& state_;
  const TrainerOptions& options_;
  Progress& progress_;
  const optim::Optimizer& optimizer_;
  const Data& data_;
  const std::optional<Data>& validation_;
  const StopSignal& signal_;
  nn::NamedParameters trained_;
  Location where_;
  /// The samples of one step.
  std::int64_t per_replica_;
  std::int64_t per_step_;
  SampleSpecs specs_;
};

}  // namespace

void fit(Trainer& trainer, TrainerState& state, const optim::Optimizer& optimizer,
         const optim::Objective& objective, const Data& data, const FitOptions& options,
         Location where) {
  const StopSignal signal(/*is_handled=*/state.options.resume_dir.has_value());
  Fit loop(trainer, state, optimizer, data, options.validation, signal, where);
  complete_callbacks(state);
  resume(trainer, state, options);
  align_processes(state);
  open_folders(state);
  loop.run(objective);
}

}  // namespace abele::train::detail
