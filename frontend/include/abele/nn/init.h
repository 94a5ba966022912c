#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "abele/export.h"
#include "abele/location.h"

namespace abele::nn {

/// Restarts the seeds that new parameters and optimizers draw. Every process starts from 0.
ABELE_API void manual_seed(std::uint64_t seed);
ABELE_API std::uint64_t draw_seed();

/// Fills a parameter, when its value is first needed. Equal seeds must give equal values.
using Initialiser = std::function<void(std::span<float> values, std::uint64_t seed)>;

namespace init {

ABELE_API Initialiser constant(double value);
ABELE_API Initialiser uniform(double low, double high, Location where = {});
ABELE_API Initialiser normal(double mean = 0, double std = 1, Location where = {});

}  // namespace init
}  // namespace abele::nn
