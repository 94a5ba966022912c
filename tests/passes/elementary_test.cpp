// Compares the kernels' functions with the C library's in a wider type: float32 with double, and
// float64 with long double.
//
// With ABELE_SWEEP_STRIDE=1, the tests of one argument try every float32 and print the worst
// errors.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>
#include <optional>
#include <random>
#include <sstream>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "tests/passes/kernel_harness.h"
#include "tests/passes/numbers.h"

namespace abele::testing {
namespace {

template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;
template <typename T>
using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;

constexpr size_t kBatch = 2048;
template <typename T>
using Batch = std::array<T, kBatch>;

template <typename T>
Batch<T> tabulate(auto element) {
  Batch<T> batch;
  for (size_t i = 0; i < kBatch; ++i) batch[i] = element(i);
  return batch;
}

template <typename T>
std::string_view bytes_of(const Batch<T>& batch) {
  return {reinterpret_cast<const char*>(batch.data()), sizeof batch};
}

enum class Bound : std::uint8_t { exact, ulps, absolute };

const char* const kStrideSetting = std::getenv("ABELE_SWEEP_STRIDE");
const uint64_t kStride =
    kStrideSetting != nullptr ? std::max(1ULL, std::stoull(kStrideSetting)) : 8191;

/// Runs an op on every target that this machine has, and keeps the worst error of each.
template <typename T>
class Judge {
 public:
  Judge(std::string op, size_t arity, Bound bound) : op_(std::move(op)), bound_(bound) {
    const KernelSpec spec{op_, std::vector(arity, type_name<T>()), type_name<T>()};
    for (const std::string& target : runnable_targets()) {
      entrants_.push_back(
          {target, std::make_unique<LoadedKernels>(build_kernels({spec}, {.target = target}))});
    }
  }

  void check(const std::vector<const Batch<T>*>& inputs, const Batch<Wide<T>>& exact) {
    const Batch<T> rounded = tabulate<T>([&](size_t i) { return static_cast<T>(exact[i]); });
    Batch<T> got;
    for (Entrant& entrant : entrants_) {
      entrant.kernels->run(0, {inputs.begin(), inputs.end()}, got.data(), kBatch);
      if (bytes_of(got) == bytes_of(rounded)) continue;
      for (size_t i = 0; i < kBatch; ++i) {
        if (same(got[i], rounded[i])) continue;
        if (const double error = error_of(got[i], exact[i]); error > entrant.worst) {
          entrant.worst = error;
          entrant.arguments = {(*inputs.front())[i], (*inputs.back())[i]};
        }
      }
    }
  }

  void give_verdict() const {
    const double absolute_limit = std::is_same_v<T, float> ? 2e-7 : 4e-16;
    for (const Entrant& entrant : entrants_) {
      std::ostringstream report;
      report << op_ << " of " << type_name<T>() << " on " << entrant.target << ": " << entrant.worst
             << " at " << std::hexfloat << entrant.arguments[0] << ", " << entrant.arguments[1];
      EXPECT_LE(entrant.worst, bound_ == Bound::absolute ? absolute_limit : 4) << report.str();
      if (kStrideSetting != nullptr) std::cout << report.str() << '\n';
    }
  }

 private:
  struct Entrant {
    std::string target;
    std::unique_ptr<LoadedKernels> kernels;
    /// Of the results that are not correctly rounded.
    double worst = 0;
    std::array<T, 2> arguments{};
  };

  double error_of(T got, Wide<T> exact) const {
    const auto rounded = static_cast<T>(exact);
    if (bound_ == Bound::exact || exact == 0 || !std::isfinite(rounded) || !std::isfinite(got)) {
      return same(got, rounded) ? 0 : kInf;
    }
    const Wide<T> distance = std::abs(got - exact);
    if (bound_ == Bound::absolute) return static_cast<double>(distance);
    // The unit is the spacing of floats at the exact result, which may lie below the rounded one.
    const T below = std::abs(rounded) > std::abs(exact) ? before(rounded) : std::abs(rounded);
    const T binade = std::bit_cast<T>(std::bit_cast<Bits<T>>(below) &
                                      std::bit_cast<Bits<T>>(static_cast<T>(kInf)));
    using Limits = std::numeric_limits<T>;
    return static_cast<double>(distance / std::max(binade, Limits::min()) / Limits::epsilon());
  }

  static T before(T x) { return std::bit_cast<T>(std::bit_cast<Bits<T>>(std::abs(x)) - 1); }

  std::string op_;
  Bound bound_;
  std::vector<Entrant> entrants_;
};

/// The floats whose bits are `first`, `first + step` and so on.
template <typename T>
Batch<T> run_of(uint64_t first, uint64_t step = 1) {
  return tabulate<T>(
      [&](size_t i) { return std::bit_cast<T>(static_cast<Bits<T>>(first + i * step)); });
}

/// Draws batches of arguments.
template <typename T>
class Sampler {
 public:
  Batch<T> any_bits() {
    return tabulate<T>([&](size_t) { return std::bit_cast<T>(static_cast<Bits<T>>(engine_())); });
  }
  Batch<T> between(T low, T high) {
    return tabulate<T>([&](size_t) { return std::uniform_real_distribution(low, high)(engine_); });
  }
  /// Batches of each kind. A smaller stride asks for more.
  static uint64_t rounds() { return 8 + 512 / kStride; }

 private:
  std::mt19937_64 engine_{1};
};

// Asking the library for each of 2^32 values takes minutes. Over a batch of consecutive floats, a
// few calls give the rest to a hundredth of an ulp.

/// For a monotonic function: a parabola through the ends and the middle, if the library agrees with
/// it where its error peaks.
std::optional<Batch<double>> interpolate(const Batch<float>& x, auto exact) {
  const auto at = [&](size_t i) { return exact(double{x[i]}); };
  constexpr int kMiddle = kBatch / 2;
  constexpr int kLast = kBatch - 1;
  const double first = at(0);
  const double last = at(kLast);
  if (same(first, last)) return tabulate<double>([&](size_t) { return first; });

  const double slope = (at(kMiddle) - first) / kMiddle;
  const double bend = ((last - first) / kLast - slope) / (kLast - kMiddle);
  const Batch<double> values =
      tabulate<double>([&](int i) { return first + i * (slope + (i - kMiddle) * bend); });
  const auto agrees = [&](size_t i) {
    return std::abs(values[i] - at(i)) < 1e-10 * std::min(std::abs(first), std::abs(last));
  };
  return agrees(kBatch / 5) && agrees(kLast - kBatch / 5) ? std::optional(values) : std::nullopt;
}

/// For the sine or the cosine, by f(x + h) = 2 cos(h) f(x) - f(x - h).
std::optional<Batch<double>> continue_wave(const Batch<float>& x, auto exact) {
  if (!std::isfinite(x[0]) || std::abs(x[0]) < 1) return interpolate(x, exact);
  const double factor = 2 * std::cos(double{x[1]} - x[0]);
  Batch<double> values{exact(double{x[0]}), exact(double{x[1]})};
  for (size_t i = 2; i < kBatch; ++i) values[i] = factor * values[i - 1] - values[i - 2];
  return values;
}

/// Where an algorithm changes course, or its result leaves the range of normal floats.
constexpr double kEdges[] = {0,
                             0x1p-1022,
                             0x1p-126,
                             0x1p-54,
                             0x1p-25,
                             0.17328680,
                             0.29289322,
                             0.34657359,
                             0.4142136,
                             0.5,
                             0.7071068,
                             0.78539816,
                             1,
                             1.4142136,
                             4,
                             6,
                             10,
                             20,
                             40,
                             87.336548,
                             88.722839,
                             103.972077,
                             708.39642,
                             745.13322,
                             0x1p13,
                             0x1p20,
                             0x1p23,
                             0x1p52,
                             kInf,
                             std::numbers::pi,
                             709.782712893384};

template <typename T>
void expect_unary(const std::string& op, Bound bound, auto exact) {
  Judge<T> judge(op, 1, bound);
  const auto check = [&](const Batch<T>& x) {
    judge.check({&x}, tabulate<Wide<T>>([&](size_t i) { return exact(Wide<T>{x[i]}); }));
  };
  for (const double edge : kEdges) {
    check(run_of<T>(std::bit_cast<Bits<T>>(static_cast<T>(edge)) - kBatch / 2));
    check(run_of<T>(std::bit_cast<Bits<T>>(static_cast<T>(-edge)) - kBatch / 2));
  }
  if constexpr (std::is_same_v<T, float>) {
    for (uint64_t first = 0; first <= kMax<uint32_t>; first += kBatch * kStride) {
      const Batch<T> x = run_of<T>(first, kStride);
      std::optional<Batch<double>> values;
      if (kStride == 1 && bound != Bound::exact) {
        values = bound == Bound::absolute ? continue_wave(x, exact) : interpolate(x, exact);
      }
      values ? judge.check({&x}, *values) : check(x);
    }
  } else {
    Sampler<T> sampler;
    for (uint64_t round = 0; round < Sampler<T>::rounds(); ++round) {
      check(sampler.any_bits());
      for (const T reach : {1e-8, 0.5, 2.0, 8.0, 50.0, 750.0, 2e6}) {
        check(sampler.between(-reach, reach));
      }
    }
  }
  judge.give_verdict();
}

void expect_in_both_widths(const std::string& op, Bound bound, auto exact) {
  expect_unary<float>(op, bound, exact);
  expect_unary<double>(op, bound, exact);
}

TEST(Elementary, Exp) {
  expect_in_both_widths("exp", Bound::ulps, [](auto x) { return std::exp(x); });
}
TEST(Elementary, Expm1) {
  expect_in_both_widths("expm1", Bound::ulps, [](auto x) { return std::expm1(x); });
}
TEST(Elementary, Tanh) {
  expect_in_both_widths("tanh", Bound::ulps, [](auto x) { return std::tanh(x); });
}
TEST(Elementary, Sigmoid) {
  expect_in_both_widths("sigmoid", Bound::ulps, [](auto x) { return 1 / (1 + std::exp(-x)); });
}
TEST(Elementary, Erf) {
  expect_in_both_widths("erf", Bound::ulps, [](auto x) { return std::erf(x); });
}
TEST(Elementary, Log) {
  expect_in_both_widths("log", Bound::ulps, [](auto x) { return std::log(x); });
}
TEST(Elementary, Log1p) {
  expect_in_both_widths("log1p", Bound::ulps, [](auto x) { return std::log1p(x); });
}
TEST(Elementary, Log2) {
  expect_in_both_widths("log2", Bound::ulps, [](auto x) { return std::log2(x); });
}
TEST(Elementary, Sin) {
  expect_in_both_widths("sin", Bound::absolute, [](auto x) { return std::sin(x); });
}
TEST(Elementary, Cos) {
  expect_in_both_widths("cos", Bound::absolute, [](auto x) { return std::cos(x); });
}
TEST(Elementary, Floor) {
  expect_in_both_widths("floor", Bound::exact, [](auto x) { return std::floor(x); });
}
TEST(Elementary, Round) {
  expect_in_both_widths("round", Bound::exact, [](auto x) { return std::rint(x); });
}

/// Each pair of these is tried.
template <typename T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,
                           0.5,
                           1,
                           2,
                           2.5,
                           3,
                           10,
                           kInf,
                           kNan,
                           Limits::min(),
                           Limits::denorm_min(),
                           kMax<T>,
                           1 / Limits::epsilon() + 1,
                           1 + Limits::epsilon()};
  for (const T value : std::vector(values)) values.push_back(-value);
  return values;
}

/// `more` is given a sampler, and a function to call with further arguments.
template <typename T>
void expect_binary(const std::string& op, Bound bound, auto exact, auto more) {
  Judge<T> judge(op, 2, bound);
  const auto check = [&](const Batch<T>& x, const Batch<T>& y) {
    judge.check({&x, &y},
                tabulate<Wide<T>>([&](size_t i) { return exact(Wide<T>{x[i]}, Wide<T>{y[i]}); }));
  };
  const std::vector<T> special = special_values<T>();
  check(tabulate<T>([&](size_t i) { return special[i % special.size()]; }),
        tabulate<T>([&](size_t i) { return special[i / special.size() % special.size()]; }));
  Sampler<T> sampler;
  for (uint64_t round = 0; round < Sampler<T>::rounds(); ++round) {
    check(sampler.any_bits(), sampler.any_bits());
    check(sampler.between(-100, 100), sampler.between(-10, 10));
    more(sampler, check);
  }
  judge.give_verdict();
}

template <typename T>
void expect_accurate_pow() {
  const auto results_of_every_size = [](Sampler<T>& sampler, auto check) {
    using Limits = std::numeric_limits<T>;
    const Batch<T> exponents =
        sampler.between(Limits::min_exponent - Limits::digits - 1, Limits::max_exponent + 1);
    for (const Batch<T>& x :
         {sampler.any_bits(), sampler.between(0.5, 2), sampler.between(0.9999, 1.0001)}) {
      check(x, tabulate<T>([&](size_t i) { return exponents[i] / std::log2(std::abs(x[i])); }));
    }
    check(sampler.between(-4, 4),
          tabulate<T>([](size_t i) { return static_cast<T>(i % 99) - 49; }));
  };
  expect_binary<T>(
      "pow", Bound::ulps, [](auto x, auto y) { return std::pow(x, y); }, results_of_every_size);
}

TEST(Elementary, Pow) {
  expect_accurate_pow<float>();
  expect_accurate_pow<double>();
}

template <typename T>
void expect_exact_whole_powers() {
  Judge<T> judge("pow", 2, Bound::exact);
  Batch<T> x{};
  Batch<T> y{};
  Batch<Wide<T>> powers = tabulate<Wide<T>>([](size_t) { return 1; });
  size_t count = 0;
  constexpr int64_t kLimit = int64_t{1} << (std::numeric_limits<T>::digits - 1);
  for (int64_t base = 2; base < 150; ++base) {
    for (int64_t power = base, n = 1; power < kLimit; power *= base, ++n) {
      std::tie(x.at(count), y[count], powers[count]) = std::tuple(base, n, power);
      ++count;
    }
  }
  judge.check({&x, &y}, powers);
  judge.give_verdict();
}

TEST(Elementary, PowIsExactWhereTheTypeHoldsTheResult) {
  expect_exact_whole_powers<float>();
  expect_exact_whole_powers<double>();
}

template <typename T>
void expect_exact_rem() {
  const auto subnormal_divisors = [](Sampler<T>& sampler, auto check) {
    const T least = std::numeric_limits<T>::min();
    check(sampler.between(-99 * least, 99 * least), sampler.between(-least, least));
    check(sampler.any_bits(), run_of<T>(0));
  };
  expect_binary<T>(
      "rem", Bound::exact, [](auto x, auto y) { return std::fmod(x, y); }, subnormal_divisors);
}

TEST(Elementary, Rem) {
  expect_exact_rem<float>();
  expect_exact_rem<double>();
}

}  // namespace
}  // namespace abele::testing
