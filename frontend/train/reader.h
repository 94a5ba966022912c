#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "abele/tensor.h"
#include "abele/train/data.h"

namespace abele::train::detail {

/// The shape and dtype of each array of one sample.
using SampleSpecs = std::vector<TensorSpec>;

/// "(float32[28,28], int32[])".
std::string describe(const SampleSpecs& specs);
Chunk new_chunk(const SampleSpecs& specs, std::int64_t samples);
/// Rows `first` to `first + count` of `array`.
HostView rows_of(const HostView& array, std::int64_t first, std::int64_t count);
void copy_rows(const HostView& from, std::int64_t first, std::int64_t count, HostArray& to,
               std::int64_t row);

/// The samples of one epoch, in their order.
class Reader {
 public:
  explicit Reader(SampleSpecs specs) : specs_(std::move(specs)) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  const SampleSpecs& specs() const { return specs_; }
  /// Copies the next samples to the rows from `row` on, or drops them if `into` is null. Gives
  /// their number, which is less than `count` only at the end.
  virtual std::int64_t take(std::int64_t count, Chunk* into, std::int64_t row) = 0;
  std::int64_t skip(std::int64_t count) { return take(count, nullptr, 0); }

 private:
  SampleSpecs specs_;
};

/// `data` must outlive the result. `seed` takes the place of its own.
std::unique_ptr<Reader> open_reader(const Data& data, std::int64_t epoch, std::uint64_t seed);

/// Throws ValueError unless the arrays count the same samples, and gives how many.
std::int64_t count_samples(const std::vector<HostView>& arrays);

}  // namespace abele::train::detail
