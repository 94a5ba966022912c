// A linear scan that gives each reservation the smallest gap that holds it, in O(n log n) time. It
// never looks ahead, so a small, long-lived buffer can split a gap that a large one needs later.

#include "passes/memory/frame_layout.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace abele::passes {
namespace {

constexpr int64_t kMaxBytes = std::numeric_limits<int64_t>::max() - kFrameAlignment + 1;

/// The unused stretches of a frame. The last reaches to the end of the address range.
class Gaps {
 public:
  Gaps() { add(0, kMaxBytes); }

  std::optional<int64_t> take(int64_t bytes) {
    const auto best = by_size_.lower_bound({bytes, 0});
    if (best == by_size_.end()) return std::nullopt;
    const auto [size, offset] = *best;
    remove(by_offset_.find(offset));
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += remove(next);
    }
    if (const auto next = by_offset_.lower_bound(offset); next != by_offset_.begin()) {
      const auto previous = std::prev(next);
      if (previous->first + previous->second == offset) {
        offset = previous->first;
        bytes += remove(previous);
      }
    }
    add(offset, bytes);
  }

 private:
  void add(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  /// Returns its size.
  int64_t remove(std::map<int64_t, int64_t>::iterator gap) {
    const auto [offset, size] = *gap;
    by_size_.erase({size, offset});
    by_offset_.erase(gap);
    return size;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

}  // namespace

std::optional<FrameLayout> lay_out_frame(std::span<const Reservation> reservations) {
  std::vector<size_t> order(reservations.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(reservations[i].first_step, i); });

  FrameLayout layout{.offsets = std::vector<int64_t>(reservations.size())};
  Gaps gaps;
  // The offset and size of each stretch in use, by its last step.
  std::multimap<int64_t, std::pair<int64_t, int64_t>> in_use;
  for (const size_t i : order) {
    const Reservation& reservation = reservations[i];
    if (reservation.bytes == 0) continue;
    if (reservation.bytes > kMaxBytes) return std::nullopt;

    while (!in_use.empty() && in_use.begin()->first < reservation.first_step) {
      const auto [offset, bytes] = in_use.extract(in_use.begin()).mapped();
      gaps.give_back(offset, bytes);
    }
    const int64_t bytes =
        (reservation.bytes + (kFrameAlignment - 1)) / kFrameAlignment * kFrameAlignment;
    const std::optional<int64_t> offset = gaps.take(bytes);
    if (!offset) return std::nullopt;
    in_use.emplace(reservation.last_step, std::pair(*offset, bytes));
    layout.offsets[i] = *offset;
    layout.bytes = std::max(layout.bytes, *offset + bytes);
  }
  return layout;
}

}  // namespace abele::passes
