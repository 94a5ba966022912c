#pragma once

#include <cstdint>

namespace abele::nn::detail {

/// Steele, Lea and Flood's SplitMix64. The distributions of <random> differ between standard
/// libraries, and with them would weights and the order of samples.
class SplitMix {
 public:
  static constexpr std::uint64_t kStride = 0x9e3779b97f4a7c15;

  explicit SplitMix(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t word = state_ += kStride;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  /// The bias is under `count` in 2^64.
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(next() % count); }

 private:
  std::uint64_t state_;
};

}  // namespace abele::nn::detail
