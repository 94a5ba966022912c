#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor_file.h"

namespace abele::train {

using Metrics = std::map<std::string, double, std::less<>>;
using Hyperparameter = std::variant<bool, std::int64_t, double, std::string>;
using Hyperparameters = std::map<std::string, Hyperparameter, std::less<>>;

/// How far a run has come.
struct Progress {
  /// From 0.
  std::int64_t epoch = 0;
  bool is_epoch_finished = false;
  /// The steps taken, in all and in this epoch.
  std::int64_t step = 0;
  std::int64_t step_in_epoch = 0;
  /// False from a step until its `on_train_batch_end`.
  bool is_step_finished = true;
  /// Those that all replicas together have used in this epoch.
  std::int64_t samples_in_epoch = 0;
  /// The step after which the last validation ran, or -1.
  std::int64_t validated_step = -1;
  /// Whether that one ran only because a fit ended there.
  bool is_validation_extra = false;
  std::uint64_t shuffle_seed = 0;
  /// The latest of each.
  Metrics metrics;
  /// Of this epoch's training figures.
  Metrics epoch_sums;
};

struct Checkpoint {
  /// The model's under their names, and unless `is_weights_only` the optimizer's.
  TensorFile arrays;
  bool is_weights_only = false;
  Progress progress;
  Hyperparameters hyperparameters;
  /// The state of each callback, by its key.
  Metadata callbacks;
};

/// Maps the file and checks all of it. Throws ValueError if it is damaged or of a newer version.
ABELE_API Checkpoint read_checkpoint(const std::filesystem::path& path, Location where = {});

/// Of the files under `folder` that training can resume from, the one with the most steps. One that
/// is damaged is passed over and given to `warn`, unless no other is left.
ABELE_API std::optional<std::filesystem::path> furthest_checkpoint(
    const std::filesystem::path& folder, const std::function<void(const std::string&)>& warn = {});

}  // namespace abele::train
