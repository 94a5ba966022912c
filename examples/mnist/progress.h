#pragma once

#include <cstddef>
#include <iostream>
#include <string>
#include <utility>

#include <unistd.h>

namespace mnist {

/// A bar on standard error, if that is a terminal. It is wiped at the end.
class Progress {
 public:
  Progress(std::string title, std::size_t total) : title_(std::move(title)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (visible_) std::cerr << "\r\033[K";
  }

  void advance() {
    const std::size_t filled = ++done_ * kWidth / total_;
    if (!visible_ || filled == filled_) return;
    filled_ = filled;
    std::cerr << "\r" + title_ + " [" + std::string(filled, '#') +
                     std::string(kWidth - filled, ' ') + "] " + std::to_string(done_) + "/" +
                     std::to_string(total_);
  }

 private:
  static constexpr std::size_t kWidth = 40;

  std::string title_;
  std::size_t total_;
  std::size_t done_ = 0;
  std::size_t filled_ = 0;
  bool visible_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace mnist
