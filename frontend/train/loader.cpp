#include "frontend/train/loader.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <utility>

#include <cxxabi.h>

namespace abele::train::detail {
namespace {

// The worker sleeps until half of the rounds are used. With few of them, waking it would cost more
// than a small step does; with many, they would leave the cache.
constexpr std::size_t kMostRounds = 64;
constexpr std::size_t kMostBytes = std::size_t{8} << 20;

constexpr std::chrono::milliseconds kWakeInterval{100};
constexpr std::chrono::seconds kPatience{1};

std::size_t capacity_for(const SampleSpecs& specs, std::int64_t samples) {
  std::size_t bytes = 1;
  for (const TensorSpec& spec : specs)
    bytes += samples * element_count(spec.shape) * size_of(spec.dtype);
  return std::clamp<std::size_t>(kMostBytes / bytes, 2, kMostRounds);
}

}  // namespace

/// What the worker shares with the Loader, which it may outlive.
struct Loader::Shelf {
  Shelf(std::unique_ptr<Reader> source, const Share& share)
      : reader(std::move(source)),
        share(share),
        capacity(capacity_for(reader->specs(), share.count)) {}

  std::optional<Round> read() const {
    Round round{new_chunk(reader->specs(), share.count), 0};
    std::int64_t seen = reader->skip(share.first);
    seen += round.filled = reader->take(share.count, &round.arrays, 0);
    seen += reader->skip(share.round - share.first - share.count);
    if (seen == share.round || (share.keeps_short && seen > 0)) return round;
    return std::nullopt;
  }

  void fill() {
    while (std::optional<Round> round = read()) {
      std::unique_lock lock(mutex);
      ready.push_back(std::move(*round));
      changed.notify_all();
      if (ready.size() == capacity) {
        changed.wait(lock, [&] { return ready.size() <= capacity / 2 || is_abandoned; });
      }
      if (is_abandoned) return;
    }
  }

  void work() {
    std::exception_ptr thrown;
    try {
      fill();
    } catch (const abi::__forced_unwind&) {
      // That is how an exiting Python ends a thread that was left behind.
      throw;
    } catch (...) {
      thrown = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    failure = std::move(thrown);
    has_ended = true;
    changed.notify_all();
  }

  std::unique_ptr<Reader> reader;
  Share share;
  std::size_t capacity;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Round> ready;
  bool has_ended = false;
  bool is_abandoned = false;
  std::exception_ptr failure;
};

Loader::Loader(std::unique_ptr<Reader> reader, const Share& share, const Data& data)
    : shelf_(std::make_shared<Shelf>(std::move(reader), share)),
      borrows_arrays_(data.size().has_value()) {
  if (data.options().prefetch) worker_ = std::thread(&Shelf::work, shelf_);
}

Loader::~Loader() {
  if (!worker_.joinable()) return;
  std::unique_lock lock(shelf_->mutex);
  shelf_->is_abandoned = true;
  shelf_->changed.notify_all();
  const bool ends = borrows_arrays_ ||
                    shelf_->changed.wait_for(lock, kPatience, [&] { return shelf_->has_ended; });
  lock.unlock();
  ends ? worker_.join() : worker_.detach();
}

std::optional<Round> Loader::next(const std::function<void()>& while_waiting) {
  Shelf& shelf = *shelf_;
  if (!worker_.joinable()) return shelf.read();
  std::unique_lock lock(shelf.mutex);
  while (!shelf.changed.wait_for(lock, kWakeInterval,
                                 [&] { return !shelf.ready.empty() || shelf.has_ended; })) {
    lock.unlock();
    while_waiting();
    lock.lock();
  }
  if (shelf.ready.empty()) {
    if (shelf.failure) std::rethrow_exception(shelf.failure);
    return std::nullopt;
  }
  Round round = std::move(shelf.ready.front());
  shelf.ready.pop_front();
  if (shelf.ready.size() == shelf.capacity / 2) shelf.changed.notify_all();
  return round;
}

}  // namespace abele::train::detail
