#include "frontend/train/reader.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <optional>

#include "frontend/nn/split_mix.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

using nn::detail::SplitMix;
using Views = std::vector<HostView>;

SampleSpecs specs_of(const Views& arrays) {
  SampleSpecs specs;
  for (const HostView& array : arrays) {
    specs.push_back({{array.shape().begin() + 1, array.shape().end()}, downcast(array.dtype())});
  }
  return specs;
}

void copy_samples(const auto& from, std::int64_t first, std::int64_t count, Chunk* into,
                  std::int64_t row) {
  if (into == nullptr) return;
  for (std::size_t i = 0; i < from.size(); ++i) copy_rows(from[i], first, count, (*into)[i], row);
}

class ArrayReader final : public Reader {
 public:
  ArrayReader(Views arrays, std::optional<SplitMix> random)
      : Reader(specs_of(arrays)), arrays_(std::move(arrays)), size_(count_samples(arrays_)) {
    if (!random) return;
    order_.resize(size_);
    std::iota(order_.begin(), order_.end(), 0);
    for (std::int64_t i = size_; i > 1; --i) std::swap(order_[i - 1], order_[random->below(i)]);
  }

  std::int64_t take(std::int64_t count, Chunk* into, std::int64_t row) override {
    count = std::min(count, size_ - position_);
    if (order_.empty()) {
      copy_samples(arrays_, position_, count, into, row);
    } else if (into != nullptr) {
      for (std::int64_t i = 0; i < count; ++i)
        copy_samples(arrays_, order_[position_ + i], 1, into, row + i);
    }
    position_ += count;
    return count;
  }

 private:
  Views arrays_;
  std::int64_t size_;
  /// Empty if they are not shuffled.
  std::vector<std::int64_t> order_;
  std::int64_t position_ = 0;
};

Views checked_views(const Chunk& chunk, std::int64_t number) {
  Views views(chunk.begin(), chunk.end());
  explained(join("item ", number, " of the iterator: "), [&] { return count_samples(views); });
  return views;
}

class IteratorReader final : public Reader {
 public:
  IteratorReader(Iterator iterator, Chunk first)
      : Reader(specs_of(checked_views(first, 0))), iterator_(std::move(iterator)) {
    begin_chunk(std::move(first));
  }

  std::int64_t take(std::int64_t count, Chunk* into, std::int64_t row) override {
    std::int64_t taken = 0;
    while (current_ && (taken += current_->take(count - taken, into, row + taken)) < count) {
      current_.reset();
      if (std::optional<Chunk> next = iterator_()) begin_chunk(std::move(*next));
    }
    return taken;
  }

 private:
  void begin_chunk(Chunk chunk) {
    chunk_ = std::move(chunk);
    current_ = std::make_unique<ArrayReader>(checked_views(chunk_, chunks_), std::nullopt);
    if (current_->specs() != specs()) {
      fail<ValueError>("item ", chunks_, " of the iterator has samples of ",
                       describe(current_->specs()), ", but the first had ", describe(specs()),
                       "; shapes are static, so pad them");
    }
    ++chunks_;
  }

  Iterator iterator_;
  Chunk chunk_;
  /// Null once the iterator has ended.
  std::unique_ptr<ArrayReader> current_;
  std::int64_t chunks_ = 0;
};

/// Draws each sample from a pool, which the next one of `source` then joins.
class ShufflingReader final : public Reader {
 public:
  ShufflingReader(std::unique_ptr<Reader> source, std::int64_t pool_size, SplitMix random)
      : Reader(source->specs()),
        source_(std::move(source)),
        pool_(new_chunk(specs(), pool_size)),
        views_(pool_.begin(), pool_.end()),
        filled_(source_->take(pool_size, &pool_, 0)),
        random_(random) {}

  std::int64_t take(std::int64_t count, Chunk* into, std::int64_t row) override {
    std::int64_t taken = 0;
    for (; taken < count && filled_ > 0; ++taken) {
      const std::int64_t slot = random_.below(filled_);
      copy_samples(views_, slot, 1, into, row + taken);
      if (source_->take(1, &pool_, slot) == 0 && slot != --filled_) {
        copy_samples(views_, filled_, 1, &pool_, slot);
      }
    }
    return taken;
  }

 private:
  std::unique_ptr<Reader> source_;
  Chunk pool_;
  Views views_;
  std::int64_t filled_;
  SplitMix random_;
};

}  // namespace

std::string describe(const SampleSpecs& specs) {
  std::string text;
  for (const TensorSpec& spec : specs)
    text += (text.empty() ? "" : ", ") + to_string(spec.dtype, spec.shape);
  return "(" + text + ")";
}

Chunk new_chunk(const SampleSpecs& specs, std::int64_t samples) {
  Chunk chunk;
  chunk.reserve(specs.size());
  for (TensorSpec spec : specs) {
    spec.shape.insert(spec.shape.begin(), samples);
    chunk.emplace_back(spec.dtype, std::move(spec.shape));
  }
  return chunk;
}

HostView rows_of(const HostView& array, std::int64_t first, std::int64_t count) {
  Shape shape = array.shape();
  shape.front() = count;
  return {static_cast<const std::byte*>(array.data()) + first * array.strides().front(),
          array.dtype(), std::move(shape), array.strides()};
}

void copy_rows(const HostView& from, std::int64_t first, std::int64_t count, HostArray& to,
               std::int64_t row) {
  if (count == 0 || to.size() == 0) return;
  const auto row_bytes = static_cast<std::int64_t>(to.byte_size()) / to.shape().front();
  std::byte* destination = static_cast<std::byte*>(to.data()) + row * row_bytes;
  if (from.dtype() == to.dtype() && from.is_contiguous()) {
    // Views allocate, which for one small sample would cost more than the copy.
    std::memcpy(destination, static_cast<const std::byte*>(from.data()) + first * row_bytes,
                count * row_bytes);
    return;
  }
  const HostView rows = rows_of(from, first, count);
  copy(rows, MutableHostView(destination, to.dtype(), rows.shape()));
}

std::int64_t count_samples(const Views& arrays) {
  if (arrays.empty()) fail<ValueError>("there is no array");
  for (const HostView& array : arrays) {
    if (array.shape().empty()) fail<ValueError>("a scalar has no first axis to count the samples");
    if (array.shape().front() != arrays.front().shape().front()) {
      fail<ValueError>("the first axes must count the same samples, but the shapes are ",
                       to_string(arrays.front().shape()), " and ", to_string(array.shape()));
    }
  }
  return arrays.front().shape().front();
}

std::unique_ptr<Reader> open_reader(const Data& data, std::int64_t epoch, std::uint64_t seed) {
  const DataOptions& options = data.options();
  const SplitMix random(SplitMix(SplitMix(seed).next() + epoch).next());
  if (const auto* arrays = std::get_if<Views>(&data.source())) {
    return std::make_unique<ArrayReader>(*arrays,
                                         options.shuffle ? std::optional(random) : std::nullopt);
  }
  Iterator iterator = std::get<IteratorForEpoch>(data.source())(epoch);
  std::optional<Chunk> first = iterator();
  if (!first) fail<ValueError>("the iterator gave nothing in epoch ", epoch);
  auto reader = std::make_unique<IteratorReader>(std::move(iterator), std::move(*first));
  if (!options.shuffle) return reader;
  return std::make_unique<ShufflingReader>(std::move(reader), options.shuffle_buffer, random);
}

}  // namespace abele::train::detail
