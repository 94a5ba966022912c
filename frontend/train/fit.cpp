// The loop. All its position is in the Progress, so that it can go on from any checkpoint.

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "frontend/train/loader.h"
#include "frontend/train/preparation.h"
#include "frontend/train/resumption.h"
#include "frontend/train/trainer_state.h"
#include "frontend/train/validation.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

bool is_optimizers(const std::string& figure) {
  return figure == "lr" || figure == "grad_norm" || figure == "loss_scale";
}

class Fit {
 public:
  Fit(Trainer& trainer, TrainerState& state, const optim::Optimizer& optimizer, const Data& data,
      const std::optional<Data>& validation, Location where)
      : trainer_(trainer),
        state_(state),
        options_(state.options),
        progress_(state.progress),
        optimizer_(optimizer),
        data_(data),
        validation_(validation),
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
    while (has_steps_left()) {
      if (progress_.is_epoch_finished) {
        if (progress_.epoch + 1 >= options_.max_epochs.value_or(kNoLimit)) break;
        begin_next_epoch();
      }
      if (progress_.epoch >= options_.max_epochs.value_or(kNoLimit)) break;
      std::unique_ptr<Reader> reader = open_reader(data_, progress_.epoch, progress_.shuffle_seed);
      if (!state_.programs) compile(objective, reader->specs());
      run_epoch(std::move(reader));
    }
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
  }

  std::unique_ptr<Reader> open_validation(const Data& data) const {
    return explained("validation: ",
                     [&] { return open_reader(data, progress_.epoch, data.options().seed); });
  }

  void run_epoch(std::unique_ptr<Reader> reader) {
    if (reader->specs() != specs_) {
      fail<ValueError>("fit: the samples of epoch ", progress_.epoch, " are ",
                       describe(reader->specs()), ", but were ", describe(specs_));
    }
    if (progress_.samples_in_epoch == 0) notify(&Callback::on_train_epoch_start);
    // The run that is being resumed may have been stopped in the middle of it.
    validate_if_due();
    reader->skip(progress_.samples_in_epoch);
    const Replication& replicas = state_.replication;
    const Share share{per_step_, replicas.offset * per_replica_, replicas.local * per_replica_,
                      /*keeps_short=*/false};
    std::optional<Round> round;
    {
      Loader loader(std::move(reader), share, data_.options().prefetch);
      while ((round = loader.next()) && has_steps_left()) step(round->arrays);
    }
    if (progress_.step_in_epoch == 0 && !round) refuse_data();
    end_epoch(/*is_finished=*/!round);
  }

  void step(const Chunk& samples) {
    const Metrics figures = state_.programs->train(samples);
    ++progress_.step;
    ++progress_.step_in_epoch;
    progress_.samples_in_epoch += per_step_;
    Metrics named;
    for (const auto& [name, value] : figures) {
      named.emplace(is_optimizers(name) ? name : "train_" + name, value);
      if (!is_optimizers(name)) progress_.epoch_sums[name] += value;
    }
    record(named, progress_.step % options_.log_every_n_steps == 0);
    validate_if_due();
    notify(&Callback::on_train_batch_end);
  }

  void end_epoch(bool is_finished) {
    Metrics means;
    for (const auto& [name, sum] : progress_.epoch_sums) {
      means.emplace("train_" + name + "_epoch", sum / static_cast<double>(progress_.step_in_epoch));
    }
    record(means, /*is_logged=*/true);
    if (!is_finished || (progress_.epoch + 1) % options_.validate_every_n_epochs == 0) validate();
    progress_.is_epoch_finished = is_finished;
    notify(&Callback::on_train_epoch_end);
  }

  void validate_if_due() {
    const std::int64_t interval = options_.validate_every_n_steps.value_or(kNoLimit);
    if (progress_.step > 0 && progress_.step % interval == 0) validate();
  }

  void validate() {
    if (!validation_ || progress_.validated_step == progress_.step) return;
    const auto after_round = [&] { notify(&Callback::on_validation_batch_end); };
    Metrics named;
    for (const auto& [name, mean] : detail::validate(*validation_, open_validation(*validation_),
                                                     state_.programs, after_round, where_)) {
      named.emplace("val_" + name, mean);
    }
    progress_.validated_step = progress_.step;
    record(named, /*is_logged=*/true);
    notify(&Callback::on_validation_end);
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
  Location where_;
  /// The samples of one step.
  std::int64_t per_replica_;
  std::int64_t per_step_;
  SampleSpecs specs_;
};

void require_saved_with(const nn::Module& model, const optim::Optimizer& optimizer) {
  const nn::NamedParameters saved = model.parameters();
  for (const auto& [name, parameter] : optimizer.trained()) {
    if (std::ranges::count(saved, parameter, &nn::NamedParameters::value_type::second) == 0) {
      fail<ValueError>("fit: the optimizer trains '", name,
                       "', which the model, and so a checkpoint, lacks");
    }
  }
}

}  // namespace

void fit(Trainer& trainer, TrainerState& state, const optim::Optimizer& optimizer,
         const optim::Objective& objective, const Data& data, const FitOptions& options,
         Location where) {
  require_saved_with(state.model, optimizer);
  Fit loop(trainer, state, optimizer, data, options.validation, where);
  const StopSignal signal(/*is_handled=*/state.options.resume_dir.has_value());
  complete_callbacks(state);
  resume(trainer, state, options);
  align_processes(state);
  open_folders(state);
  loop.run(objective);
}

}  // namespace abele::train::detail
