#include "abele/nn/init.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numbers>

#include "frontend/nn/checks.h"
#include "frontend/nn/split_mix.h"

namespace abele::nn {
namespace {

using detail::SplitMix;

std::atomic<std::uint64_t> seeds = 0;

}  // namespace

void manual_seed(std::uint64_t seed) { seeds = seed; }

std::uint64_t draw_seed() { return SplitMix(seeds.fetch_add(SplitMix::kStride)).next(); }

Initialiser init::constant(double value) {
  return [=](std::span<float> values, std::uint64_t /*seed*/) {
    std::ranges::fill(values, static_cast<float>(value));
  };
}

Initialiser init::uniform(double low, double high, Location where) {
  detail::Call{"uniform", where}.require(low <= high && std::isfinite(high - low), "[", low, ", ",
                                         high, "] is not a finite range");
  return [=](std::span<float> values, std::uint64_t seed) {
    SplitMix random(seed);
    for (float& value : values) value = static_cast<float>(low + (high - low) * random.uniform());
  };
}

Initialiser init::normal(double mean, double std, Location where) {
  detail::Call{"normal", where}.not_negative("std", std);
  return [=](std::span<float> values, std::uint64_t seed) {
    SplitMix random(seed);
    // The Box-Muller transform gives two at a time.
    for (std::size_t i = 0; i < values.size(); i += 2) {
      const double radius = std * std::sqrt(-2 * std::log(1 - random.uniform()));
      const double angle = 2 * std::numbers::pi * random.uniform();
      values[i] = static_cast<float>(mean + radius * std::cos(angle));
      if (i + 1 < values.size())
        values[i + 1] = static_cast<float>(mean + radius * std::sin(angle));
    }
  };
}

}  // namespace abele::nn
