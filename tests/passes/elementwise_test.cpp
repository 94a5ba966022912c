#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <sstream>
#include <type_traits>

#include <gtest/gtest.h>

#include "tests/passes/kernel_harness.h"

namespace abele::testing {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kTiniest = std::numeric_limits<float>::denorm_min();
template <typename T>
constexpr T kMin = std::numeric_limits<T>::lowest();
template <typename T>
constexpr T kMax = std::numeric_limits<T>::max();

/// Tells the zeros apart, but not the NaNs.
template <typename T>
bool same(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
  }
  return a == b;
}

template <typename T>
std::string type_name() {
  if (std::is_same_v<T, bool>) return "i1";
  if (std::is_same_v<T, float>) return "f32";
  return (std::is_signed_v<T> ? "i" : "ui") + std::to_string(8 * sizeof(T));
}

constexpr std::array kLanes = {1, 3, 8, 26};
constexpr size_t kCount = 312;  // A multiple of each.

template <typename T>
using List = std::type_identity_t<std::initializer_list<T>>;

template <typename T>
std::array<T, kCount> repeated(List<T> values) {
  std::array<T, kCount> result;
  for (size_t i = 0; i < kCount; ++i) result[i] = values.begin()[i % values.size()];
  return result;
}

/// Checks an op, written as "mnemonic" or "mnemonic attributes", at each width on each target.
template <typename Out, typename... In>
void expect(const std::string& op, List<Out> expected, std::initializer_list<In>... inputs) {
  const size_t end = std::min(op.find(' '), op.size());
  std::vector<KernelSpec> specs;
  specs.reserve(kLanes.size());
  for (int lanes : kLanes) {
    specs.push_back(
        {op.substr(0, end), {type_name<In>()...}, type_name<Out>(), op.substr(end), lanes});
  }
  const std::array<Out, kCount> wanted = repeated<Out>(expected);
  for (const std::string& target : runnable_targets()) {
    const LoadedKernels kernels(build_kernels(specs, {.target = target}));
    for (size_t kernel = 0; kernel < specs.size(); ++kernel) {
      std::array<Out, kCount> got{};
      kernels.run(kernel, {repeated<In>(inputs).data()...}, got.data(), kCount);
      for (size_t i = 0; i < kCount; ++i) {
        ASSERT_TRUE(same(got[i], wanted[i]))
            << op << " of " << specs[kernel].inputs.back() << " gave " << +got[i] << " for "
            << +wanted[i] << " in case " << i % expected.size() << ", with " << kLanes[kernel]
            << " lanes on " << target;
      }
    }
  }
}

template <typename T>
void expect_unary(const std::string& op, List<T> input, List<T> expected) {
  expect<T, T>(op, expected, input);
}

template <typename T, typename Out = T>
void expect_binary(const std::string& op, List<T> lhs, List<T> rhs, List<Out> expected) {
  expect<Out, T, T>(op, expected, lhs, rhs);
}

template <typename From, typename To>
void expect_convert(List<From> input, List<To> expected) {
  expect<To, From>("convert", expected, input);
}

TEST(Elementwise, FloatsKeepSignsNansAndSubnormals) {
  expect_unary<float>("copy", {-0.0F, kTiniest}, {-0.0F, kTiniest});
  expect_unary<float>("neg", {0, -kInf, 2}, {-0.0F, kInf, -2});
  expect_unary<float>("abs", {-0.0F, -kTiniest, kNan}, {0, kTiniest, kNan});
  expect_unary<float>("sqrt", {-0.0F, -1, 6.25, kInf, 0x1p-148}, {-0.0F, kNan, 2.5, kInf, 0x1p-74});
  expect_binary<float>("add", {1, kInf, kTiniest}, {2, -kInf, kTiniest}, {3, kNan, 2 * kTiniest});
  expect_binary<float>("sub", {1, -0.0F}, {3, 0}, {-2, -0.0F});
  expect_binary<float>("mul", {kInf, kNan, -3}, {0, 0, 0}, {kNan, kNan, -0.0F});
  expect_binary<float>("div", {0, -1, 1}, {0, 0, 3}, {kNan, -kInf, 1.0F / 3});
}

TEST(Elementwise, MaxAndMinKeepNanAndOrderZeros) {
  const List<float> lhs = {kNan, 1, -0.0F, 0, -kInf};
  const List<float> rhs = {1, kNan, 0, -0.0F, 2};
  expect_binary<float>("max", lhs, rhs, {kNan, kNan, 0, 0, 2});
  expect_binary<float>("min", lhs, rhs, {kNan, kNan, -0.0F, -0.0F, -kInf});
}

TEST(Elementwise, IntegersWrap) {
  expect_binary<int8_t>("add", {127, -128}, {1, -1}, {-128, 127});
  expect_binary<uint16_t>("sub", {0, 5}, {1, 2}, {65535, 3});
  expect_binary<int64_t>("mul", {kMax<int64_t>, -3}, {2, 4}, {-2, -12});
  expect_unary<int32_t>("neg", {kMin<int32_t>, 7}, {kMin<int32_t>, -7});
  expect_unary<int8_t>("abs", {-128, -5, 5}, {-128, 5, 5});
  expect_unary<uint8_t>("abs", {200, 5}, {200, 5});
}

template <typename T>
void expect_safe_division() {
  if constexpr (std::is_signed_v<T>) {
    expect_binary<T>("div", {kMin<T>, 5, -9, 9, 7}, {-1, 0, 4, -1, 2}, {kMin<T>, 0, -2, -9, 3});
  } else {
    expect_binary<T>("div", {kMax<T>, 5, 9}, {2, 0, kMax<T>}, {kMax<T> / 2, 0, 0});
  }
}

TEST(Elementwise, IntegerDivisionTruncatesAndNeverTraps) {
  expect_safe_division<int8_t>();
  expect_safe_division<int32_t>();
  expect_safe_division<int64_t>();
  expect_safe_division<uint16_t>();
  expect_safe_division<uint64_t>();
}

std::string compare(const std::string& relation) {
  const std::array<std::string, 6> relations = {"eq", "ne", "lt", "le", "gt", "ge"};
  const auto number = std::ranges::find(relations, relation) - relations.begin();
  return "compare relation = " + std::to_string(number) + " : i32";
}

TEST(Elementwise, OnlyNotEqualHoldsForNan) {
  const List<float> lhs = {1, 2, 0, kNan};
  const List<float> rhs = {2, 1, -0.0F, kNan};
  expect_binary<float, bool>(compare("eq"), lhs, rhs, {false, false, true, false});
  expect_binary<float, bool>(compare("ne"), lhs, rhs, {true, true, false, true});
  expect_binary<float, bool>(compare("lt"), lhs, rhs, {true, false, false, false});
  expect_binary<float, bool>(compare("le"), lhs, rhs, {true, false, true, false});
  expect_binary<float, bool>(compare("gt"), lhs, rhs, {false, true, false, false});
  expect_binary<float, bool>(compare("ge"), lhs, rhs, {false, true, true, false});
}

TEST(Elementwise, OrderFollowsSignedness) {
  expect_binary<int8_t, bool>(compare("lt"), {-1, 1}, {1, -1}, {true, false});
  expect_binary<uint8_t, bool>(compare("lt"), {255, 1}, {1, 255}, {false, true});
  expect_binary<bool>(compare("gt"), {true, false, true}, {false, true, true},
                      {true, false, false});
  expect_binary<int32_t>("max", {-1, 4}, {1, 3}, {1, 4});
  expect_binary<uint64_t>("max", {kMax<uint64_t>, 4}, {1, 3}, {kMax<uint64_t>, 4});
  expect_binary<uint8_t>("min", {255, 4}, {1, 3}, {1, 3});
}

TEST(Elementwise, Logic) {
  const List<bool> lhs = {false, false, true, true};
  const List<bool> rhs = {false, true, false, true};
  expect_unary<bool>("not", lhs, {true, true, false, false});
  expect_binary<bool>("and", lhs, rhs, {false, false, false, true});
  expect_binary<bool>("or", lhs, rhs, {false, true, true, true});
  expect<float, bool, float, float>("select", {1, 2}, {true, false}, {1, kNan}, {kNan, 2});
}

template <typename T>
void expect_saturation() {
  const float past_max = std::ldexp(1.0F, std::numeric_limits<T>::digits);
  const float below_max = std::nextafter(past_max, 0.0F);
  const T minus_one = std::is_signed_v<T> ? -1 : 0;
  expect_convert<float, T>(
      {kNan, kInf, -kInf, 3e30, -3e30, past_max, -past_max, below_max, 1.9, -0.9, -1.9},
      {0, kMax<T>, kMin<T>, kMax<T>, kMin<T>, kMax<T>, kMin<T>, static_cast<T>(below_max), 1, 0,
       minus_one});
}

TEST(Convert, FloatToIntegerTruncatesAndSaturates) {
  expect_saturation<int8_t>();
  expect_saturation<int16_t>();
  expect_saturation<int32_t>();
  expect_saturation<int64_t>();
  expect_saturation<uint8_t>();
  expect_saturation<uint16_t>();
  expect_saturation<uint32_t>();
  expect_saturation<uint64_t>();
}

TEST(Convert, IntegerToFloatRoundsOnce) {
  expect_convert<int8_t, float>({-128, 5}, {-128, 5});
  expect_convert<uint32_t, float>({kMax<uint32_t>, 16777217, 0}, {0x1p32, 16777216, 0});
  // By way of a double, the last of each would fall on a tie and round down.
  expect_convert<int64_t, float>({kMin<int64_t>, 0x4000004000000001}, {-0x1p63, 0x1.000002p62});
  expect_convert<uint64_t, float>({kMax<uint64_t>, 0x8000008000000001}, {0x1p64, 0x1.000002p63});
}

TEST(Convert, IntegersWrapAndExtendByTheirOwnSign) {
  expect_convert<int32_t, uint8_t>({-1, 257}, {255, 1});
  expect_convert<int8_t, uint32_t>({-1, 1}, {kMax<uint32_t>, 1});
  expect_convert<uint8_t, int64_t>({255, 1}, {255, 1});
  expect_convert<uint16_t, int16_t>({65535, 1}, {-1, 1});
}

TEST(Convert, BoolIsZeroOrOne) {
  expect_convert<float, bool>({0, -0.0F, kTiniest, kNan}, {false, false, true, true});
  expect_convert<int32_t, bool>({0, 256, -1}, {false, true, true});
  expect_convert<bool, float>({true, false}, {1, 0});
  expect_convert<bool, int16_t>({true, false}, {1, 0});
}

TEST(CheckIndex, ClampsEvenIfTheBoundExceedsTheType) {
  const std::string check = R"(check_index subject = "label", bound = )";
  expect_unary<int32_t>(check + "10", {-1, 0, 9, 10, kMax<int32_t>}, {0, 0, 9, 9, 9});
  expect_unary<uint64_t>(check + "10", {kMax<uint64_t>, 3}, {9, 3});
  expect_unary<int8_t>(check + "1000", {-128, 127}, {0, 127});
  expect_unary<uint8_t>(check + "1000", {255, 3}, {255, 3});
}

TEST(Elementary, SpecialValuesAreThoseOfC) {
  const List<float> special = {kNan, -kInf, kInf, 0, -0.0F, kTiniest, kMax<float>, kMin<float>};
  expect_unary<float>("exp", special, {kNan, 0, kInf, 1, 1, 1, kInf, 0});
  expect_unary<float>("expm1", special, {kNan, -1, kInf, 0, -0.0F, kTiniest, kInf, -1});
  expect_unary<float>("tanh", special, {kNan, -1, 1, 0, -0.0F, kTiniest, 1, -1});
  expect_unary<float>("sigmoid", special, {kNan, 0, 1, 0.5, 0.5, 0.5, 1, 0});
  expect_unary<float>("log", {kNan, -kInf, kInf, 0, -0.0F, -kTiniest, -1, 1},
                      {kNan, kNan, kInf, -kInf, -kInf, kNan, kNan, 0});
}

/// The error in units of the last place of the exact result.
double ulps(float got, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(got)) return same(got, rounded) ? 0 : kInf;
  return std::ldexp(std::abs(got - exact), 23 - std::max(std::ilogb(exact), -126));
}

/// Tries float32 bit patterns at a stride, all of them if ABELE_SWEEP_STRIDE is 1, and every float
/// near the places where an algorithm changes course.
void expect_within_4_ulp(const std::string& op, double (*exact)(double)) {
  constexpr size_t kBatch = 4096;
  const char* setting = std::getenv("ABELE_SWEEP_STRIDE");
  const uint64_t stride = setting != nullptr ? std::max(1ULL, std::stoull(setting)) : 8191;

  for (const std::string& target : runnable_targets()) {
    const LoadedKernels kernels(build_kernels({{.op = op}}, {.target = target}));
    double worst = 0;
    float worst_input = 0;
    const auto try_batch = [&](uint64_t first, uint64_t step) {
      std::array<float, kBatch> inputs;
      std::array<float, kBatch> outputs;
      for (size_t i = 0; i < kBatch; ++i) {
        inputs[i] = std::bit_cast<float>(static_cast<uint32_t>(first + (i * step)));
      }
      kernels.run(0, {inputs.data()}, outputs.data(), kBatch);
      for (size_t i = 0; i < kBatch; ++i) {
        if (const double error = ulps(outputs[i], exact(inputs[i])); error > worst) {
          worst = error;
          worst_input = inputs[i];
        }
      }
    };
    for (uint64_t first = 0; first <= kMax<uint32_t>; first += kBatch * stride) {
      try_batch(first, stride);
    }
    for (float edge : {0.0F, 0x1p-126F, 0x1p-25F, 0.1732868F, 0.3465736F, 0.7071068F, 1.0F, 10.0F,
                       20.0F, 87.33655F, 88.72284F, 103.97208F, kInf}) {
      try_batch(std::bit_cast<uint32_t>(edge) - (kBatch / 2), 1);
      try_batch(std::bit_cast<uint32_t>(-edge) - (kBatch / 2), 1);
    }

    std::ostringstream report;
    report << op << " on " << target << ": " << worst << " ulp at " << std::hexfloat << worst_input;
    EXPECT_LE(worst, 4) << report.str();
    if (setting != nullptr) std::cout << report.str() << '\n';
  }
}

TEST(Elementary, Exp) { expect_within_4_ulp("exp", std::exp); }
TEST(Elementary, Expm1) { expect_within_4_ulp("expm1", std::expm1); }
TEST(Elementary, Log) { expect_within_4_ulp("log", std::log); }
TEST(Elementary, Tanh) { expect_within_4_ulp("tanh", std::tanh); }
TEST(Elementary, Sigmoid) {
  expect_within_4_ulp("sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); });
}

}  // namespace
}  // namespace abele::testing
