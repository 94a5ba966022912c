#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace abele::passes {

/// A cache line, so that no vector access straddles two and no two buffers share one.
inline constexpr int64_t kFrameAlignment = 64;

/// Memory that is needed from one step to another, both included.
struct Reservation {
  int64_t bytes;
  int64_t first_step;
  int64_t last_step;
};

struct FrameLayout {
  /// One for each reservation.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Places reservations so that those in force together do not overlap. Fails if the frame's size
/// would not fit in 63 bits.
std::optional<FrameLayout> lay_out_frame(std::span<const Reservation> reservations);

}  // namespace abele::passes
