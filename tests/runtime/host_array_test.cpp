#include "abele/host_array.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "tests/runtime/expect_error.h"

namespace abele {
namespace {

using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <typename T>
std::vector<T> values(const HostView& view) {
  const HostArray array(view, dtype_of<T>);
  return {array.span<T>().begin(), array.span<T>().end()};
}

TEST(DType, NamesAndTraitsAgree) {
  ASSERT_EQ(all_dtypes().size(), 17);
  for (const DType dtype : all_dtypes()) {
    const std::string_view name = name_of(dtype);
    EXPECT_EQ(dtype_from_name(name), dtype);
    EXPECT_EQ(is_int(dtype), name.find("int") != name.npos);
    EXPECT_EQ(is_floating_point(dtype), name.find("float") != name.npos);
    EXPECT_EQ(is_signed(dtype), dtype != bool_ && !name.starts_with("u"));
    const std::string_view stem = name.substr(0, name.find('_'));
    if (dtype != bool_) EXPECT_TRUE(stem.ends_with(std::to_string(8 * size_of(dtype)))) << name;
  }
  EXPECT_EQ(name_of(uint16), "uint16");
  EXPECT_EQ(name_of(bfloat16), "bfloat16");
  EXPECT_EQ(downcast(uint64), uint32);
  EXPECT_EQ(downcast(float16), float16);
  EXPECT_ERROR(ValueError, "'complex64'", dtype_from_name("complex64"));
}

TEST(Shape, CountsAndRefuses) {
  EXPECT_EQ(element_count({}), 1);
  EXPECT_EQ(element_count({3, 0, 2}), 0);
  EXPECT_EQ(to_string(float32, {8, 784}), "float32[8,784]");
  EXPECT_ERROR(ValueError, "[2,-1] has a negative size", element_count({2, -1}));
  EXPECT_ERROR(ValueError, "too many", element_count({1LL << 32, 1LL << 32}));
}

TEST(Float16, RoundsToNearestEven) {
  EXPECT_EQ(Float16(1.0).bits, 0x3c00);
  EXPECT_EQ(Float16(-0.0).bits, 0x8000);
  EXPECT_EQ(static_cast<float>(Float16(2049)), 2048);
  EXPECT_EQ(static_cast<float>(Float16(2051)), 2052);
  EXPECT_EQ(static_cast<float>(Float16(65519)), 65504);
  EXPECT_EQ(static_cast<float>(Float16(65520)), kInfinity);
  EXPECT_EQ(Float16(-1e300).bits, 0xfc00);
  EXPECT_EQ(Float16(0x1p-24).bits, 1);
  EXPECT_EQ(Float16(0x1p-25).bits, 0);
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16(kNaN))));
}

// Just off a tie, a double rounds wrongly if it goes through float.
template <typename T>
void expect_exact_rounding(std::uint16_t infinity) {
  for (std::uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const double low = static_cast<float>(std::bit_cast<T>(bits));
    const double high = static_cast<float>(std::bit_cast<T>(static_cast<std::uint16_t>(bits + 1)));
    const double tie = (low + high) / 2;
    ASSERT_EQ(T(low).bits, bits);
    ASSERT_EQ(T(std::nextafter(tie, 0)).bits, bits);
    ASSERT_EQ(T(tie).bits, bits + bits % 2);
    ASSERT_EQ(T(std::nextafter(tie, kInfinity)).bits, bits + 1);
  }
}

TEST(Float16, EveryBoundaryRoundsOnce) {
  expect_exact_rounding<Float16>(0x7c00);
  expect_exact_rounding<BFloat16>(0x7f80);
}

TEST(BFloat16, IsTheUpperHalfOfAFloat) {
  for (std::uint32_t bits = 0x8000; bits <= 0xff80; ++bits) {
    const auto value =
        static_cast<float>(std::bit_cast<BFloat16>(static_cast<std::uint16_t>(bits)));
    ASSERT_EQ(std::bit_cast<std::uint32_t>(value), bits << 16);
  }
}

TEST(HostView, CountsByValueInAnyLayout) {
  const std::vector<int> data = {1, 2, 3, 4, 5, 6};
  const HostView transposed(data.data(), int32, {3, 2}, {4, 12});
  EXPECT_FALSE(transposed.is_contiguous());
  EXPECT_TRUE(HostView(data.data(), int32, {2, 1, 3}, {12, 999, 4}).is_contiguous());
  EXPECT_THAT(values<int>(transposed), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values<int>({&data[5], int32, {3}, {-8}}), ElementsAre(6, 4, 2));
  EXPECT_THAT(values<float>({data.data(), int32, {2, 2}, {0, 4}}), ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(values<int>({data.data(), int32, {2, 2}, {12, 4}}), ElementsAre(1, 2, 4, 5));

  alignas(int) std::array<std::byte, 9> bytes{};
  std::memcpy(&bytes[1], data.data(), 8);
  EXPECT_THAT(values<double>({&bytes[1], int32, {2}}), ElementsAre(1, 2));
}

TEST(HostView, RefusesWhatDoesNotFit) {
  const std::vector<int> data(6);
  EXPECT_ERROR(ValueError, "needs 8 elements, but 6", HostView(data, {2, 4}));
  EXPECT_ERROR(ValueError, "strides [4]", HostView(data.data(), int32, {2, 3}, {4}));
  EXPECT_ERROR(ValueError, "null", HostView(nullptr, int32, {1}));
  EXPECT_EQ(HostArray(HostView(nullptr, int32, {2, 0})).size(), 0);
}

TEST(HostArray, OwnsItsElements) {
  HostArray first = HostArray::of<float>({2}, {1, 2});
  const HostArray second = first;
  first.span<float>()[0] = 7;
  EXPECT_THAT(values<float>(second), ElementsAre(1, 2));
  EXPECT_THAT(values<int>(HostArray(int32, {3})), ElementsAre(0, 0, 0));
  EXPECT_EQ(HostArray::scalar(2.5).item<double>(), 2.5);
  EXPECT_ERROR(TypeError, "float32[2] as int32", second.span<int>());
  EXPECT_ERROR(ValueError, "2 elements", second.item<float>());
  EXPECT_ERROR(MemoryError, "cannot allocate", HostArray(float64, {1LL << 58}));
}

TEST(Copy, Converts) {
  using Limits = std::numeric_limits<int>;
  const HostArray floats = HostArray::of<double>({5}, {3e10, -3e10, kNaN, -2.9, 0});
  EXPECT_THAT(values<int>(floats), ElementsAre(Limits::max(), Limits::min(), 0, -2, 0));
  EXPECT_THAT(values<std::uint8_t>(floats), ElementsAre(255, 0, 0, 0, 0));
  EXPECT_THAT(values<bool>(floats), ElementsAre(true, true, true, true, false));
  EXPECT_THAT(values<int>(HostArray(HostArray::of<int>({1}, {2049}), float16)), ElementsAre(2048));
  EXPECT_ERROR(ValueError, "-1 does not fit uint64", HostArray(HostArray::scalar(-1), uint64));
  EXPECT_ERROR(ValueError, "200 does not fit int8",
               HostArray(HostArray::scalar<std::uint8_t>(200), int8));

  HostArray wrong(float64, {1, 5});
  EXPECT_ERROR(ValueError, "source [5], destination [1,5]", copy(floats, wrong));
}

}  // namespace
}  // namespace abele
