#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "frontend/train/reader.h"

namespace abele::train::detail {

/// The samples of one round, of which the first `filled` are real.
struct Round {
  Chunk arrays;
  std::int64_t filled;
};

/// Which samples of each round this process keeps.
struct Share {
  std::int64_t round;
  std::int64_t first;
  std::int64_t count;
  /// Whether a last round that is too short is given too. The share must then be the whole.
  bool keeps_short;
};

/// Cuts an epoch into rounds, ahead of their use and on another thread if it is asked to.
class Loader {
 public:
  Loader(std::unique_ptr<Reader> reader, const Share& share, bool prefetch);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  /// Nothing at the end. Throws what the reader did, once the rounds before that are used.
  std::optional<Round> next();

 private:
  std::optional<Round> read();
  void work();

  std::unique_ptr<Reader> reader_;
  Share share_;
  std::size_t capacity_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Round> ready_;
  bool has_ended_ = false;
  bool is_abandoned_ = false;
  std::exception_ptr failure_;
  std::thread worker_;
};

}  // namespace abele::train::detail
