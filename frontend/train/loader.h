#pragma once

#include <cstdint>
#include <functional>
#include <memory>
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
  /// `reader` is one of `data`.
  Loader(std::unique_ptr<Reader> reader, const Share& share, const Data& data);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  /// An iterator that does not return soon is left to its thread.
  ~Loader();

  /// Nothing at the end. Throws what the reader did, once the rounds before that are used.
  std::optional<Round> next(const std::function<void()>& while_waiting);

 private:
  struct Shelf;

  std::shared_ptr<Shelf> shelf_;
  bool borrows_arrays_;
  std::thread worker_;
};

}  // namespace abele::train::detail
