#pragma once

#include <string>

#include "abele/export.h"

namespace abele::train {

class Trainer;

/// Every process calls each hook. What one throws ends the fit.
class ABELE_API Callback {
 public:
  Callback() = default;
  Callback(const Callback&) = default;
  Callback& operator=(const Callback&) = default;
  virtual ~Callback();

  /// After a checkpoint has been restored, and before anything is compiled.
  virtual void on_fit_start(Trainer& /*trainer*/) {}
  virtual void on_train_epoch_start(Trainer& /*trainer*/) {}
  /// After each step, and after any validation that is due with it.
  virtual void on_train_batch_end(Trainer& /*trainer*/) {}
  virtual void on_validation_batch_end(Trainer& /*trainer*/) {}
  virtual void on_validation_end(Trainer& /*trainer*/) {}
  /// After the epoch's validation. An epoch that `max_steps` or `stop` cuts short has not ended,
  /// since a resumed run would go on with it.
  virtual void on_train_epoch_end(Trainer& /*trainer*/) {}
  /// The last weights have been validated by then, if need be without `on_validation_end`.
  virtual void on_train_end(Trainer& /*trainer*/) {}

  /// If it is not empty, checkpoints keep `state()`, which must be UTF-8, under this key.
  virtual std::string state_key() const { return ""; }
  virtual std::string state() const { return ""; }
  virtual void load_state(const std::string& /*state*/) {}
  /// Those that save checkpoints are called after the others, whose state is then up to date.
  virtual bool saves_checkpoints() const { return false; }
};

}  // namespace abele::train
