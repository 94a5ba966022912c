#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/train/callback.h"

namespace abele::train {

/// What "last.ckpt" is: absent, a file of its own, or a link to the newest that was saved.
enum class SaveLast : std::uint8_t { no, yes, link };

struct CheckpointOptions {
  /// By default, the Trainer's `default_checkpoint_dir`.
  std::optional<std::filesystem::path> dirpath;
  /// "{key:spec}" becomes "key=" and a metric, `epoch` or `step` in Python's notation, as in
  /// "{epoch:02d}-{val_loss:.3f}". An unknown key gives 0.
  std::string filename = "{epoch}-{step}";
  /// With false, the value stands alone.
  bool auto_insert_metric_name = true;
  /// The metric that ranks the files. Without one, the newest is kept, or all are.
  std::optional<std::string> monitor = "val_loss";
  /// "min" or "max".
  std::string mode = "min";
  /// -1 keeps all.
  std::int64_t save_top_k = 1;
  SaveLast save_last = SaveLast::no;
  bool save_weights_only = false;
  /// At most one of these three. By default, after every epoch and every validation within one.
  std::optional<std::int64_t> every_n_epochs;
  std::optional<std::int64_t> every_n_train_steps;
  std::optional<std::chrono::duration<double>> train_time_interval;
};

/// The files that a ModelCheckpoint holds. A path is empty while there is none.
struct Ranking {
  /// Where they are.
  std::string dirpath;
  /// The oldest first. NaN is ranked, and listed, as the worst infinity.
  std::vector<std::pair<std::string, double>> best_k_models;
  std::string best_model_path;
  std::optional<double> best_model_score;
  /// The worst, once there are `save_top_k`.
  std::string kth_best_model_path;
  std::optional<double> kth_value;
  std::string last_model_path;
  /// The file that was ranked last.
  std::string newest_model_path;
  /// The step of the last trigger, and its time on the steady clock.
  std::int64_t last_step = -1;
  bool was_last_ranked = false;
  double last_seconds = 0;
};

/// Keeps the best checkpoints. A new one must be better than the worst that is held, which is
/// deleted once the new one is on disk.
class ABELE_API ModelCheckpoint : public Callback {
 public:
  explicit ModelCheckpoint(CheckpointOptions options = {}, Ranking ranking = {},
                           Location where = {});

  const CheckpointOptions& options() const { return options_; }
  const Ranking& ranking() const { return ranking_; }

  /// The hook that writes each file. Only process 0 calls it, after all have gathered.
  virtual void save_checkpoint(Trainer& trainer, const std::filesystem::path& path);

  void on_fit_start(Trainer& trainer) override;
  void on_train_batch_end(Trainer& trainer) override;
  void on_train_epoch_end(Trainer& trainer) override;
  /// Acts as after an epoch, if the last one was cut short or not validated.
  void on_train_end(Trainer& trainer) override;

  std::string state_key() const override;
  std::string state() const override;
  void load_state(const std::string& state) override;
  bool saves_checkpoints() const override { return true; }

 private:
  /// With `ranks` false, only "last.ckpt" is written.
  void trigger(Trainer& trainer, bool ranks);
  /// Changes the ranking, and gives the file that it drops, which may be none. Gives nothing if the
  /// present state is not to be kept.
  std::optional<std::string> admit(Trainer& trainer);
  /// Whether the monitored metric is that of other weights.
  bool is_outdated(const Trainer& trainer) const;
  bool is_epoch_due(const Trainer& trainer) const;
  void find_best_and_kth();
  void forget_missing_files(const Trainer& trainer);
  void write_last(Trainer& trainer);

  CheckpointOptions options_;
  Ranking ranking_;
};

}  // namespace abele::train
