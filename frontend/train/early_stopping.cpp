#include "abele/train/early_stopping.h"

#include <utility>

#include "frontend/train/json_values.h"
#include "frontend/train/monitor.h"

namespace abele::train {

EarlyStopping::EarlyStopping(EarlyStoppingOptions options, Location where)
    : options_(std::move(options)) {
  const nn::detail::Call call{"EarlyStopping", where};
  detail::check_mode(options_.mode, call);
  call.positive("patience", options_.patience);
  call.not_negative("min_delta", options_.min_delta);
}

void EarlyStopping::on_fit_start(Trainer& trainer) {
  if (!trainer.resumed_from()) {
    best_.reset();
    waited_ = 0;
  }
  // The run that is resumed had stopped here.
  if (waited_ >= options_.patience) trainer.stop();
}

void EarlyStopping::on_train_epoch_end(Trainer& trainer) {
  if (!trainer.has_validation()) check(trainer);
}

void EarlyStopping::check(Trainer& trainer) {
  const std::optional<double> score =
      detail::watch(trainer, "EarlyStopping", options_.monitor, options_.mode);
  if (!score) return;
  if (!best_ || detail::sign_of(options_.mode) * (*best_ - *score) > options_.min_delta) {
    best_ = score;
    waited_ = 0;
  } else if (++waited_ >= options_.patience) {
    trainer.stop();
  }
}

std::string EarlyStopping::state_key() const {
  return join("EarlyStopping(", options_.monitor, ",", options_.mode, ")");
}

std::string EarlyStopping::state() const {
  return detail::to_text({{"best_score", best_ ? detail::from_double(*best_) : detail::Json()},
                          {"wait_count", waited_}});
}

void EarlyStopping::load_state(const std::string& state) {
  detail::with_json("the state of EarlyStopping is damaged", [&] {
    const auto fields = detail::Json::parse(state);
    const detail::Json& best = fields.at("best_score");
    best_ = best.is_null() ? std::nullopt : std::optional(detail::to_double(best));
    waited_ = fields.at("wait_count");
  });
}

}  // namespace abele::train
