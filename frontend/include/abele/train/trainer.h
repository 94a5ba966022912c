#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "abele/error.h"
#include "abele/export.h"
#include "abele/nn/module.h"
#include "abele/optim/optimizer.h"
#include "abele/session.h"
#include "abele/train/callback.h"
#include "abele/train/checkpoint.h"
#include "abele/train/data.h"

namespace abele::train {
namespace detail {
struct TrainerState;
}

/// Logs go to <save_dir>/<name>/<version>.
struct TensorBoardLogger {
  /// By default, the Trainer's `default_root_dir`.
  std::optional<std::filesystem::path> save_dir;
  /// If it is empty, there is no such level.
  std::string name = "lightning_logs";
  /// A number N gives "version_N", and text stands as it is. By default, the next number.
  std::variant<std::monostate, std::int64_t, std::string> version;
};

struct TrainerOptions {
  /// Whichever comes first. Without either, there is one epoch.
  std::optional<std::int64_t> max_epochs;
  std::optional<std::int64_t> max_steps;
  /// In all processes, for data parallelism. By default, as many as the launcher gives.
  std::optional<std::int64_t> replicas;
  SessionOptions session;
  std::vector<std::shared_ptr<Callback>> callbacks;

  std::int64_t validate_every_n_epochs = 1;
  /// Within the epochs too.
  std::optional<std::int64_t> validate_every_n_steps;

  /// By default SM_OUTPUT_DATA_DIR, or else the working directory.
  std::optional<std::filesystem::path> default_root_dir;
  std::optional<TensorBoardLogger> logger = TensorBoardLogger();
  std::int64_t log_every_n_steps = 50;
  /// Logged, and kept in checkpoints.
  Hyperparameters hyperparameters;
  /// On the standard error: a bar on a terminal, and otherwise a line for each epoch.
  bool progress_bar = true;
  /// By default warnings go to the standard error.
  std::function<void(const std::string&)> warn;
  /// Called several times a second, also while data is awaited. What it throws ends the fit.
  std::function<void()> poll;

  /// Adds a ModelCheckpoint, unless a callback saves checkpoints.
  bool enable_checkpointing = true;
  /// Lets a run that is killed go on; by default ABELE_RESUME_DIR. A fit starts from the furthest
  /// checkpoint in it, and writes "resume.ckpt" there after each epoch, every `resume_interval`
  /// seconds, and on SIGTERM, for which it has a handler meanwhile.
  std::optional<std::filesystem::path> resume_dir;
  double resume_interval = 600;
};

struct FitOptions {
  std::optional<Data> validation;
  /// A checkpoint, or a folder for its furthest. One in `resume_dir` takes precedence.
  std::optional<std::filesystem::path> resume;
};

/// A fit has saved its state, and has ended for SIGTERM.
class ABELE_API Stopped : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

/// 143 for Stopped, which tells a job that the program has not failed, and otherwise 1.
inline int exit_status_for(const std::exception& error) {
  constexpr int kTerminated = 143;
  return dynamic_cast<const Stopped*>(&error) != nullptr ? kTerminated : 1;
}

/// Runs one fit. With several processes, all must call the same methods, unless they only read.
class ABELE_API Trainer {
 public:
  explicit Trainer(TrainerOptions options = {}, Location where = {});
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  /// Trains `model`, and gives the last metrics. The samples of an epoch that do not fill a last
  /// step are left out. Validation gives `objective` every sample once, in evaluation mode.
  Metrics fit(const nn::Module& model, const optim::Optimizer& optimizer,
              const optim::Objective& objective, const Data& data, const FitOptions& options = {},
              Location where = {});
  /// The means of the figures over `data`, under their own names. It may be called at any time.
  Metrics validate(const optim::Objective& objective, const Data& data,
                   DType compute_dtype = float32, Location where = {}) const;

  // For callbacks.

  /// These two throw RuntimeError before a fit.
  const nn::Module& model(Location where = {}) const;
  const optim::Optimizer& optimizer(Location where = {}) const;
  const Progress& progress() const;
  /// "train_loss" is the last step's, "train_loss_epoch" the last epoch's mean, and "val_loss" the
  /// last validation's. So it is with the other figures. The optimizer's have no prefix.
  const Metrics& metrics() const { return progress().metrics; }
  /// Adds one to the metrics, and to the log.
  void log(const std::string& name, double value);
  /// Ends the fit after this step, if any process asks.
  void stop();
  const Hyperparameters& hyperparameters() const;
  /// Unless the data comes from an iterator.
  std::optional<std::int64_t> steps_per_epoch() const;
  bool has_validation() const;
  /// Known once a fit has begun.
  const std::optional<std::filesystem::path>& log_dir() const;
  const std::filesystem::path& default_checkpoint_dir() const;
  const std::optional<std::filesystem::path>& resumed_from() const;
  /// That of the fit. Its main program is the step. Throws RuntimeError if there is none yet.
  Session session(Location where = {}) const;

  /// Brings the model and the optimizer to the host. Until the next step, one process may then read
  /// them, or call `save_checkpoint`, by itself.
  void gather() const;
  /// Gathers, and on process 0 writes the file.
  void save_checkpoint(const std::filesystem::path& path, bool weights_only = false,
                       Location where = {}) const;

  std::int64_t rank() const;
  const Replication& replication() const;
  /// Whether it is true on any process.
  bool any(bool own) const;
  /// The text of process 0.
  std::string broadcast(const std::string& own) const;
  /// Only process 0's are shown.
  void warn(const std::string& message) const;

 private:
  std::unique_ptr<detail::TrainerState> state_;
};

}  // namespace abele::train
