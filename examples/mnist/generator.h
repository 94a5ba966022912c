#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

namespace mnist {

/// SplitMix64. The distributions of <random> differ between standard libraries; with this, a seed
/// gives the same run everywhere, and in generator.py too.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : state_(seed) {}

  /// Normal values around 0, by the Box-Muller transform.
  std::vector<float> normal(std::size_t count, double deviation) {
    std::vector<float> values(count);
    for (float& value : values) {
      const double radius = std::sqrt(-2 * std::log(1 - uniform()));
      const double angle = 2 * std::numbers::pi * uniform();
      value = static_cast<float>(deviation * radius * std::cos(angle));
    }
    return values;
  }

  /// The numbers below `count`, in random order.
  std::vector<std::size_t> permutation(std::size_t count) {
    std::vector<std::uint64_t> keys(count);
    std::ranges::generate(keys, [&] { return next(); });
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) { return keys[index]; });
    return order;
  }

 private:
  std::uint64_t next() {
    state_ += 0x9e3779b97f4a7c15;
    std::uint64_t word = state_;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  std::uint64_t state_;
};

}  // namespace mnist
