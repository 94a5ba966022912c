#include "frontend/train/loader.h"

#include <algorithm>
#include <utility>

namespace abele::train::detail {
namespace {

// The worker sleeps until half of the rounds are used. With few of them, waking it would cost more
// than a small step does; with many, they would leave the cache.
constexpr std::size_t kMostRounds = 64;
constexpr std::size_t kMostBytes = std::size_t{8} << 20;

std::size_t capacity_for(const SampleSpecs& specs, std::int64_t samples) {
  std::size_t bytes = 1;
  for (const TensorSpec& spec : specs)
    bytes += samples * element_count(spec.shape) * size_of(spec.dtype);
  return std::clamp<std::size_t>(kMostBytes / bytes, 2, kMostRounds);
}

}  // namespace

Loader::Loader(std::unique_ptr<Reader> reader, const Share& share, bool prefetch)
    : reader_(std::move(reader)),
      share_(share),
      capacity_(capacity_for(reader_->specs(), share.count)) {
  if (prefetch) worker_ = std::thread(&Loader::work, this);
}

Loader::~Loader() {
  if (!worker_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_abandoned_ = true;
  }
  changed_.notify_all();
  worker_.join();
}

std::optional<Round> Loader::next() {
  if (!worker_.joinable()) return read();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty() || has_ended_; });
  if (ready_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    return std::nullopt;
  }
  Round round = std::move(ready_.front());
  ready_.pop_front();
  if (ready_.size() == capacity_ / 2) changed_.notify_all();
  return round;
}

std::optional<Round> Loader::read() {
  Round round{new_chunk(reader_->specs(), share_.count), 0};
  std::int64_t seen = reader_->skip(share_.first);
  seen += round.filled = reader_->take(share_.count, &round.arrays, 0);
  seen += reader_->skip(share_.round - share_.first - share_.count);
  if (seen == share_.round || (share_.keeps_short && seen > 0)) return round;
  return std::nullopt;
}

void Loader::work() {
  std::exception_ptr failure;
  try {
    while (std::optional<Round> round = read()) {
      std::unique_lock lock(mutex_);
      ready_.push_back(std::move(*round));
      changed_.notify_all();
      if (ready_.size() == capacity_) {
        changed_.wait(lock, [&] { return ready_.size() <= capacity_ / 2 || is_abandoned_; });
      }
      if (is_abandoned_) break;
    }
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  failure_ = std::move(failure);
  has_ended_ = true;
  changed_.notify_all();
}

}  // namespace abele::train::detail
