#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "abele/train/trainer.h"
#include "frontend/train/event_log.h"
#include "frontend/train/peers.h"
#include "frontend/train/programs.h"

namespace abele::train::detail {

struct TrainerState {
  TrainerState(TrainerOptions options, const Replication& replication)
      : options(std::move(options)),
        replication(replication),
        peers(replication, this->options.session.collective_timeout) {}

  /// The callbacks that have state, under keys that differ.
  std::map<std::string, Callback*> stateful_callbacks() const;

  /// Calls that of the options, if it is due.
  void poll();

  TrainerOptions options;
  std::chrono::steady_clock::time_point polled_at;
  Replication replication;
  Peers peers;
  Progress progress;
  bool is_asked_to_stop = false;

  // A fit sets the rest.
  bool has_begun = false;
  nn::Module model;
  nn::Module optimizer_state;
  std::optional<optim::Optimizer> optimizer;
  std::optional<std::int64_t> steps_per_epoch;
  bool has_validation = false;
  std::optional<std::filesystem::path> log_dir;
  std::filesystem::path checkpoint_dir;
  std::optional<std::filesystem::path> resumed_from;
  /// Only process 0 has one.
  std::unique_ptr<EventLog> log;
  std::unique_ptr<Programs> programs;
};

/// In fit.cpp.
void fit(Trainer& trainer, TrainerState& state, const optim::Optimizer& optimizer,
         const optim::Objective& objective, const Data& data, const FitOptions& options,
         Location where);

}  // namespace abele::train::detail
