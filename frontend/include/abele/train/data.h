#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "abele/export.h"
#include "abele/host_array.h"
#include "abele/location.h"

namespace abele::train {

/// Arrays whose first axes count the same samples.
using Chunk = std::vector<HostArray>;
/// Gives chunks of any sizes, and at last nothing.
using Iterator = std::function<std::optional<Chunk>()>;
/// In every process, and again after a resume, an epoch must give the same samples.
using IteratorForEpoch = std::function<Iterator(std::int64_t epoch)>;

struct DataOptions {
  /// The samples that the objective sees at a time. A step takes so many for each replica, and for
  /// each part that the optimizer accumulates.
  std::int64_t batch_size = 32;
  /// Anew in each epoch.
  bool shuffle = false;
  std::uint64_t seed = 0;
  /// An iterator's samples are shuffled by drawing them from a pool of this size.
  std::int64_t shuffle_buffer = 1024;
  /// Whether another thread prepares batches, and so calls the iterator, during the steps.
  bool prefetch = true;
};

/// Samples for a Trainer. 64-bit ones are narrowed to 32 bits.
class ABELE_API Data {
 public:
  using Source = std::variant<std::vector<HostView>, IteratorForEpoch>;

  /// Borrows the arrays, whose first axes count the samples.
  explicit Data(std::vector<HostView> arrays, const DataOptions& options = {}, Location where = {});
  explicit Data(IteratorForEpoch iterator, const DataOptions& options = {}, Location where = {});

  const Source& source() const { return source_; }
  const DataOptions& options() const { return options_; }
  /// The number of samples, unless they come from an iterator.
  std::optional<std::int64_t> size() const;

 private:
  Source source_;
  DataOptions options_;
};

}  // namespace abele::train
