#include "abele/train/trainer.h"

#include <cstdio>
#include <utility>

#include "frontend/nn/checks.h"
#include "frontend/train/checkpoint_file.h"
#include "frontend/train/trainer_state.h"
#include "frontend/train/validation.h"
#include "runtime/environment.h"
#include "runtime/session/called_at.h"

namespace abele::train {
namespace {

using abele::detail::called_at;
using nn::detail::Call;

Replication replication_for(const TrainerOptions& options, const Call& call) {
  const Replication job = Replication::from_launcher();
  const std::int64_t total = call.positive("replicas", options.replicas.value_or(job.total));
  call.require(total % job.processes() == 0, total, " replicas cannot be divided among ",
               job.processes(), " processes");
  const std::int64_t local = total / job.processes();
  const Replication replication{total, local, job.process() * local};
  replication.validate();
  return replication;
}

TrainerOptions completed(TrainerOptions options, const Call& call) {
  call.require(options.max_epochs.value_or(0) >= 0 && options.max_steps.value_or(0) >= 0,
               "max_epochs and max_steps must not be negative");
  call.positive("validate_every_n_epochs", options.validate_every_n_epochs);
  call.positive("validate_every_n_steps", options.validate_every_n_steps.value_or(1));
  call.positive("log_every_n_steps", options.log_every_n_steps);
  call.not_negative("resume_interval", options.resume_interval);
  for (const auto& callback : options.callbacks)
    call.require(callback != nullptr, "a callback is null");

  if (!options.max_epochs && !options.max_steps) options.max_epochs = 1;
  if (!options.default_root_dir)
    options.default_root_dir = runtime::environment("SM_OUTPUT_DATA_DIR");
  if (!options.resume_dir) options.resume_dir = runtime::environment("ABELE_RESUME_DIR");
  if (!options.warn) {
    options.warn = [](const std::string& message) {
      std::fputs(join("abele: warning: ", message, "\n").c_str(), stderr);
    };
  }
  return options;
}

}  // namespace

Callback::~Callback() = default;

std::map<std::string, Callback*> detail::TrainerState::stateful_callbacks() const {
  std::map<std::string, Callback*> found;
  for (const auto& callback : options.callbacks) {
    const std::string stem = callback->state_key();
    if (stem.empty()) continue;
    std::string key = stem;
    for (int number = 2; !found.emplace(key, callback.get()).second; ++number)
      key = join(stem, "#", number);
  }
  return found;
}

void detail::TrainerState::poll() {
  // It may have to wait for a lock such as Python's, which not every step can afford.
  constexpr std::chrono::milliseconds kInterval{200};
  if (!options.poll || std::chrono::steady_clock::now() - polled_at < kInterval) return;
  polled_at = std::chrono::steady_clock::now();
  options.poll();
}

Trainer::Trainer(TrainerOptions options, Location where) {
  const Call call{"Trainer", where};
  called_at(where, [&] {
    const Replication replication = replication_for(options, call);
    state_ =
        std::make_unique<detail::TrainerState>(completed(std::move(options), call), replication);
  });
}

Trainer::~Trainer() = default;

Metrics Trainer::fit(const nn::Module& model, const optim::Optimizer& optimizer,
                     const optim::Objective& objective, const Data& data, const FitOptions& options,
                     Location where) {
  Call{"fit", where}.require<RuntimeError>(
      !std::exchange(state_->has_begun, true),
      "a Trainer fits once; make another, and resume if you wish");
  state_->model = model;
  state_->optimizer_state = optimizer.state();
  state_->optimizer = optimizer;
  called_at(where,
            [&] { detail::fit(*this, *state_, optimizer, objective, data, options, where); });
  return metrics();
}

Metrics Trainer::validate(const optim::Objective& objective, const Data& data, DType compute_dtype,
                          Location where) const {
  return called_at(where, [&] {
    std::unique_ptr<detail::Reader> reader = detail::open_reader(data, 0, data.options().seed);
    detail::Recipe recipe{.replication = replication(),
                          .session = state_->options.session,
                          .objective = objective,
                          .compute_dtype = compute_dtype};
    detail::plan_validation(data, *reader, recipe);
    auto programs = std::make_unique<detail::Programs>(std::move(recipe), where);
    const auto poll = [&] { state_->poll(); };
    return detail::validate(data, std::move(reader), programs, poll, poll, where);
  });
}

const nn::Module& Trainer::model(Location where) const {
  Call{"model", where}.require<RuntimeError>(state_->has_begun, "no fit has begun");
  return state_->model;
}

const optim::Optimizer& Trainer::optimizer(Location where) const {
  if (!state_->optimizer) Call{"optimizer", where}.fail<RuntimeError>("no fit has begun");
  return *state_->optimizer;
}

const Progress& Trainer::progress() const { return state_->progress; }

void Trainer::log(const std::string& name, double value) {
  state_->progress.metrics[name] = value;
  if (state_->log) state_->log->add(progress().step, {{name, value}});
}

void Trainer::stop() { state_->is_asked_to_stop = true; }

const Hyperparameters& Trainer::hyperparameters() const { return state_->options.hyperparameters; }

std::optional<std::int64_t> Trainer::steps_per_epoch() const { return state_->steps_per_epoch; }

bool Trainer::has_validation() const { return state_->has_validation; }

const std::optional<std::filesystem::path>& Trainer::log_dir() const { return state_->log_dir; }

const std::filesystem::path& Trainer::default_checkpoint_dir() const {
  return state_->checkpoint_dir;
}

const std::optional<std::filesystem::path>& Trainer::resumed_from() const {
  return state_->resumed_from;
}

Session Trainer::session(Location where) const {
  Call{"session", where}.require<RuntimeError>(state_->programs != nullptr,
                                               "nothing has been compiled yet");
  return state_->programs->session();
}

void Trainer::gather() const {
  if (state_->programs) state_->programs->download();
}

void Trainer::save_checkpoint(const std::filesystem::path& path, bool weights_only,
                              Location where) const {
  Call{"save_checkpoint", where}.require<RuntimeError>(state_->has_begun, "no fit has begun");
  gather();
  if (rank() != 0) return;
  Checkpoint checkpoint{.is_weights_only = weights_only,
                        .progress = progress(),
                        .hyperparameters = hyperparameters()};
  const auto add = [&](const nn::Module& module) {
    for (const auto& [name, parameter] : module.parameters_and_state()) {
      checkpoint.arrays.tensors.emplace(name, parameter.value(where).view);
    }
  };
  add(state_->model);
  if (!weights_only) {
    add(state_->optimizer_state);
    for (const auto& [key, callback] : state_->stateful_callbacks())
      checkpoint.callbacks.emplace(key, callback->state());
  }
  called_at(where, [&] { detail::write_checkpoint(path, checkpoint); });
}

std::int64_t Trainer::rank() const { return replication().process(); }

const Replication& Trainer::replication() const { return state_->replication; }

bool Trainer::any(bool own) const { return state_->peers.any(own); }

std::string Trainer::broadcast(const std::string& own) const {
  return state_->peers.broadcast(own);
}

void Trainer::warn(const std::string& message) const {
  if (rank() == 0) state_->options.warn(message);
}

}  // namespace abele::train
