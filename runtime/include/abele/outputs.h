#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "abele/error.h"
#include "abele/export.h"
#include "abele/host_array.h"

namespace abele {
namespace detail {
[[noreturn]] ABELE_API void fail_for_unused(const std::string& stream);
}

/// An array for each output stream of a program. `Key` is a stream, or its name.
template <typename Key>
class KeyedOutputs {
 public:
  using Entry = std::pair<Key, HostArray>;
  using Views = std::vector<std::pair<Key, MutableHostView>>;

  KeyedOutputs() = default;
  explicit KeyedOutputs(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  /// Throws ValueError if the program does not use `stream`.
  HostArray& operator[](const Key& stream) { return entries_[position_of(stream)].second; }
  const HostArray& operator[](const Key& stream) const {
    return entries_[position_of(stream)].second;
  }

  std::size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  operator Views() & {
    Views views;
    views.reserve(entries_.size());
    for (auto& [stream, array] : entries_) views.emplace_back(stream, array.view());
    return views;
  }

 private:
  static std::string name_of(const std::string& name) { return name; }
  static std::string name_of(const auto& stream) { return stream.name(); }

  std::size_t position_of(const Key& stream) const {
    const auto found = std::ranges::find(entries_, stream, &Entry::first);
    if (found == entries_.end()) detail::fail_for_unused(name_of(stream));
    return found - entries_.begin();
  }

  std::vector<Entry> entries_;
};

}  // namespace abele
