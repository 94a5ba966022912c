#include "frontend/train/resumption.h"

#include <atomic>
#include <chrono>

#include "abele/train/trainer.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> has_been_signalled = false;

class Resumption final : public Callback {
 public:
  Resumption(const std::filesystem::path& folder, double seconds)
      : path_(folder / "resume.ckpt"), interval_(seconds) {}

  void on_train_batch_end(Trainer& trainer) override {
    save_if(trainer, Clock::now() - saved_at_ >= interval_);
  }
  void on_validation_batch_end(Trainer& trainer) override { save_if(trainer, false); }
  void on_train_epoch_end(Trainer& trainer) override { save_if(trainer, true); }
  void on_train_end(Trainer& trainer) override { save_if(trainer, false); }

 private:
  void save_if(Trainer& trainer, bool is_due) {
    if (!trainer.any(has_been_signalled || (is_due && trainer.rank() == 0))) return;
    trainer.save_checkpoint(path_, /*weights_only=*/false, {"", 0});
    saved_at_ = Clock::now();
    // This also holds the others until the file is whole, for a launcher ends all when one ends.
    if (trainer.any(has_been_signalled)) {
      fail<Stopped>("stopped by SIGTERM after step ", trainer.progress().step, ", which ",
                    path_.string(), " holds");
    }
  }

  std::filesystem::path path_;
  std::chrono::duration<double> interval_;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace

StopSignal::StopSignal(bool is_handled) : is_handled_(is_handled) {
  if (!is_handled) return;
  has_been_signalled = false;
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { has_been_signalled = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &before_);
}

StopSignal::~StopSignal() {
  if (is_handled_) sigaction(SIGTERM, &before_, nullptr);
}

std::shared_ptr<Callback> create_resumption(const std::filesystem::path& folder, double seconds) {
  return std::make_shared<Resumption>(folder, seconds);
}

}  // namespace abele::train::detail
