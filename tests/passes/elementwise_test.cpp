#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include <gtest/gtest.h>

#include "tests/passes/kernel_harness.h"
#include "tests/passes/numbers.h"

namespace abele::testing {
namespace {

constexpr float kTiniest = std::numeric_limits<float>::denorm_min();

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
    expect_binary<T>("rem", {kMin<T>, 5, -9, 9, 7}, {-1, 0, 4, -4, 2}, {0, 0, -1, 1, 1});
  } else {
    expect_binary<T>("div", {kMax<T>, 5, 9}, {2, 0, kMax<T>}, {kMax<T> / 2, 0, 0});
    expect_binary<T>("rem", {kMax<T>, 5, 9}, {2, 0, kMax<T>}, {1, 0, 9});
  }
}

TEST(Elementwise, IntegerDivisionTruncatesAndNeverTraps) {
  expect_safe_division<int8_t>();
  expect_safe_division<int32_t>();
  expect_safe_division<int64_t>();
  expect_safe_division<uint16_t>();
  expect_safe_division<uint64_t>();
}

TEST(Elementwise, ShiftsCountModuloTheWidthAndFillWithZeros) {
  expect_binary<int8_t>("shl", {1, 3, 1}, {7, 9, -1}, {-128, 6, -128});
  expect_binary<int8_t>("shr", {-128, -1}, {7, 8}, {1, -1});
  expect_binary<uint32_t>("shr", {kMax<uint32_t>, 8}, {31, 33}, {1, 4});
  expect_binary<int64_t>("shl", {1, 5}, {63, 64}, {kMin<int64_t>, 5});
  expect_binary<int16_t>("xor", {-1, 6}, {1, 3}, {-2, 5});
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

template <typename Real, typename T>
void expect_saturation_from() {
  const Real past_max = std::ldexp(Real{1}, std::numeric_limits<T>::digits);
  const Real below_max = std::nextafter(past_max, Real{0});
  const T minus_one = std::is_signed_v<T> ? -1 : 0;
  expect_convert<Real, T>(
      {kNan, kInf, -kInf, 3e30, -3e30, past_max, -past_max, below_max, 1.9, -0.9, -1.9},
      {0, kMax<T>, kMin<T>, kMax<T>, kMin<T>, kMax<T>, kMin<T>, static_cast<T>(below_max), 1, 0,
       minus_one});
}

template <typename T>
void expect_saturation() {
  expect_saturation_from<float, T>();
  expect_saturation_from<double, T>();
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

TEST(CheckIndex, ClampsToARangeThatBeginsBelowZero) {
  const std::string check = R"(check_index subject = "index", bound = 10, lowest = )";
  expect_unary<int32_t>(check + "-10", {-11, -10, -1, 10}, {-10, -10, -1, 9});
  expect_unary<int8_t>(check + "-1000", {-128, 127}, {-128, 9});
  expect_unary<uint8_t>(check + "-10", {255, 0}, {9, 0});
}

TEST(Elementary, SpecialValuesAreThoseOfC) {
  const List<float> special = {kNan, -kInf, kInf, 0, -0.0F, kTiniest, kMax<float>, kMin<float>};
  expect_unary<float>("exp", special, {kNan, 0, kInf, 1, 1, 1, kInf, 0});
  expect_unary<float>("expm1", special, {kNan, -1, kInf, 0, -0.0F, kTiniest, kInf, -1});
  expect_unary<float>("tanh", special, {kNan, -1, 1, 0, -0.0F, kTiniest, 1, -1});
  expect_unary<float>("sigmoid", special, {kNan, 0, 1, 0.5, 0.5, 0.5, 1, 0});
  expect_unary<float>("erf", special, {kNan, -1, 1, 0, -0.0F, kTiniest, 1, -1});
  expect_unary<float>("sin", {kNan, kInf, -0.0F, kTiniest}, {kNan, kNan, -0.0F, kTiniest});
  expect_unary<double>("cos", {kNan, -kInf, -0.0F}, {kNan, kNan, 1});
  expect_unary<float>("log1p", {-2, -1, -0.0F, kInf}, {kNan, -kInf, -0.0F, kInf});
  expect_unary<float>("log2", {-1, 0, kTiniest, 8, kInf}, {kNan, -kInf, -149, 3, kInf});
  expect_binary<float>("pow", {kNan, 1, -1, -0.0F, -8}, {0, kNan, kInf, -3, 0.5},
                       {1, 1, 1, -kInf, kNan});
  expect_binary<double>("rem", {-6, 1, kInf, 2}, {3, 0, 1, kInf}, {-0.0, kNan, kNan, 2});
  expect_unary<float>("log", {kNan, -kInf, kInf, 0, -0.0F, -kTiniest, -1, 1},
                      {kNan, kNan, kInf, -kInf, -kInf, kNan, kNan, 0});
}

}  // namespace
}  // namespace abele::testing
