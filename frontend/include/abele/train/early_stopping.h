#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/train/callback.h"

namespace abele::train {

struct EarlyStoppingOptions {
  std::string monitor = "val_loss";
  /// "min" or "max".
  std::string mode = "min";
  /// So many checks in a row without a gain end the fit.
  std::int64_t patience = 3;
  /// A gain must be more than this.
  double min_delta = 0;
};

/// Checks a metric after each validation, or if there is none after each epoch.
class ABELE_API EarlyStopping : public Callback {
 public:
  explicit EarlyStopping(EarlyStoppingOptions options = {}, Location where = {});

  std::optional<double> best_score() const { return best_; }
  std::int64_t wait_count() const { return waited_; }

  void on_fit_start(Trainer& trainer) override;
  void on_validation_end(Trainer& trainer) override { check(trainer); }
  void on_train_epoch_end(Trainer& trainer) override;

  std::string state_key() const override;
  std::string state() const override;
  void load_state(const std::string& state) override;

 private:
  void check(Trainer& trainer);

  EarlyStoppingOptions options_;
  std::optional<double> best_;
  std::int64_t waited_ = 0;
};

}  // namespace abele::train
