#include "frontend/train/resumption.h"

#include <atomic>
#include <chrono>

#include <unistd.h>

#include "abele/tracing.h"
#include "abele/train/trainer.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

using abele::detail::kNowhere;
using Clock = std::chrono::steady_clock;

std::atomic<bool> has_been_signalled = false;
std::atomic<pid_t> handling_process = 0;

void note_signal(int signal) {
  has_been_signalled = true;
  if (getpid() == handling_process) return;
  // A forked worker has inherited the handler, and its pool expects it to end.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::filesystem::path file_in(const std::filesystem::path& folder) {
  return folder / "resume.ckpt";
}

[[noreturn]] void stop(const Trainer& trainer, const std::filesystem::path& path) {
  fail<Stopped>("stopped by SIGTERM after step ", trainer.progress().step, ", which ",
                path.string(), " holds");
}

class Resumption final : public Callback {
 public:
  Resumption(const std::filesystem::path& folder, double seconds)
      : path_(file_in(folder)), interval_(seconds) {}

  void on_train_batch_end(Trainer& trainer) override {
    save_if(trainer, Clock::now() - saved_at_ >= interval_);
  }
  void on_validation_batch_end(Trainer& trainer) override { save_if(trainer, false); }
  void on_train_epoch_end(Trainer& trainer) override { save_if(trainer, true); }
  void on_train_end(Trainer& trainer) override {
    save_if(trainer, !trainer.progress().is_epoch_finished && trainer.progress().step > 0);
  }

 private:
  void save_if(Trainer& trainer, bool is_due) {
    if (!trainer.any(has_been_signalled || (is_due && trainer.rank() == 0))) return;
    trainer.save_checkpoint(path_, /*weights_only=*/false, kNowhere);
    saved_at_ = Clock::now();
    // This also holds the others until the file is whole, for a launcher ends all when one ends.
    if (trainer.any(has_been_signalled)) stop(trainer, path_);
  }

  std::filesystem::path path_;
  std::chrono::duration<double> interval_;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace

StopSignal::StopSignal(bool is_handled) : is_handled_(is_handled) {
  if (!is_handled) return;
  has_been_signalled = false;
  handling_process = getpid();
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &before_);
}

bool StopSignal::has_come() const { return is_handled_ && has_been_signalled; }

StopSignal::~StopSignal() {
  if (is_handled_) sigaction(SIGTERM, &before_, nullptr);
}

void save_and_stop(const Trainer& trainer, const std::filesystem::path& folder) {
  trainer.save_checkpoint(file_in(folder), /*weights_only=*/false, kNowhere);
  stop(trainer, file_in(folder));
}

std::shared_ptr<Callback> create_resumption(const std::filesystem::path& folder, double seconds) {
  return std::make_shared<Resumption>(folder, seconds);
}

}  // namespace abele::train::detail
