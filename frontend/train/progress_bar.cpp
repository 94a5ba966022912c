#include "frontend/train/progress_bar.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include <sys/ioctl.h>
#include <unistd.h>

#include "abele/train/trainer.h"
#include "absl/strings/str_format.h"

namespace abele::train::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr std::int64_t kBarWidth = 20;
constexpr const char* kClearLine = "\r\033[K";

/// A line that wraps could not be drawn over.
std::size_t columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : 79;
}

class ProgressBar final : public Callback {
 public:
  void on_fit_start(Trainer& trainer) override {
    if (const auto& path = trainer.resumed_from()) {
      absl::FPrintF(stderr, "resuming after step %d, from %s\n", trainer.progress().step,
                    path->string());
    }
  }

  void on_train_end(Trainer& trainer) override {
    if (steps_ > 0) on_train_epoch_end(trainer);
  }

  void on_train_batch_end(Trainer& trainer) override {
    const Clock::time_point now = Clock::now();
    // The first step is left out of the rate, as nothing marks its start after a resume.
    if (steps_++ == 0) started_ = now;
    ended_ = now;
    if (!is_terminal_ || now - drawn_ < kRedrawInterval) return;
    drawn_ = now;
    const std::string line =
        position(trainer) + absl::StrFormat("  loss %.4g", trainer.metrics().at("train_loss"));
    std::fputs((kClearLine + line.substr(0, columns())).c_str(), stderr);
  }

  void on_train_epoch_end(Trainer& trainer) override {
    std::string line = (is_terminal_ ? kClearLine : "") + position(trainer);
    for (const auto& [name, value] : trainer.metrics()) {
      const bool is_fresh = trainer.progress().validated_step == trainer.progress().step;
      if ((trainer.progress().is_epoch_finished ? name.ends_with("_epoch")
                                                : name == "train_loss") ||
          (name.starts_with("val_") && is_fresh)) {
        absl::StrAppendFormat(&line, "  %s %.4g", name, value);
      }
    }
    std::fputs((line + "\n").c_str(), stderr);
    steps_ = 0;
  }

 private:
  std::string position(const Trainer& trainer) const {
    const std::int64_t done = trainer.progress().step_in_epoch;
    std::string text = absl::StrFormat("epoch %d", trainer.progress().epoch);
    if (const std::optional all = trainer.steps_per_epoch()) {
      const std::string bar(std::min(done * kBarWidth / *all, kBarWidth), '#');
      absl::StrAppendFormat(&text, " [%-*s] %d/%d", static_cast<int>(kBarWidth), bar, done, *all);
    } else {
      absl::StrAppendFormat(&text, "  step %d", done);
    }
    const std::chrono::duration<double> elapsed = ended_ - started_;
    if (steps_ > 1)
      absl::StrAppendFormat(&text, "  %.1f steps/s",
                            static_cast<double>(steps_ - 1) / elapsed.count());
    return text;
  }

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::int64_t steps_ = 0;
  Clock::time_point started_;
  Clock::time_point ended_;
  Clock::time_point drawn_;
};

}  // namespace

std::shared_ptr<Callback> create_progress_bar() { return std::make_shared<ProgressBar>(); }

}  // namespace abele::train::detail
