#include "abele/train/data.h"

#include <utility>

#include "frontend/nn/checks.h"
#include "frontend/train/reader.h"
#include "runtime/session/called_at.h"

namespace abele::train {
namespace {

DataOptions checked(const DataOptions& options, Location where) {
  const nn::detail::Call call{"Data", where};
  call.positive("batch_size", options.batch_size);
  call.positive("shuffle_buffer", options.shuffle_buffer);
  return options;
}

}  // namespace

Data::Data(std::vector<HostView> arrays, const DataOptions& options, Location where)
    : source_(std::move(arrays)), options_(checked(options, where)) {
  abele::detail::called_at(where, [&] { return explained("Data: ", [&] { return size(); }); });
}

Data::Data(IteratorForEpoch iterator, const DataOptions& options, Location where)
    : source_(std::move(iterator)), options_(checked(options, where)) {
  nn::detail::Call{"Data", where}.require(std::get<IteratorForEpoch>(source_) != nullptr,
                                          "the iterator is empty");
}

std::optional<std::int64_t> Data::size() const {
  const auto* arrays = std::get_if<std::vector<HostView>>(&source_);
  return arrays != nullptr ? std::optional(detail::count_samples(*arrays)) : std::nullopt;
}

}  // namespace abele::train
