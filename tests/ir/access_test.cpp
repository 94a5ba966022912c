#include "ir/access.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace abele::ir {
namespace {

using Numbers = std::vector<int64_t>;

int64_t product(const Numbers& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), int64_t{1}, std::multiplies());
}

int64_t offset_at(llvm::ArrayRef<Access::Digit> digits, int64_t point) {
  int64_t offset = 0;
  for (auto [period, size, stride] : digits) offset += point / period % size * stride;
  return offset;
}

/// The index along each axis of the element at `offset`.
Numbers unravel(int64_t offset, const Numbers& shape) {
  Numbers index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) {
    index[axis] = offset % shape[axis];
  }
  return index;
}

Numbers random_shape(int64_t count, std::mt19937& random) {
  Numbers shape(1 + random() % 4, 1);
  for (int64_t prime : {2, 3, 5}) {
    for (; count % prime == 0; count /= prime) shape[random() % shape.size()] *= prime;
  }
  return shape;
}

/// The strides with which a transposed broadcast of `shape` reads its source, and its size.
std::pair<Numbers, int64_t> random_layout(const Numbers& shape, std::mt19937& random) {
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  Numbers strides(shape.size(), 0);
  int64_t count = 1;
  for (size_t axis : order) {
    if (random() % 5 == 0) continue;
    strides[axis] = count;
    count *= shape[axis];
  }
  return {strides, count};
}

TEST(Access, IsCanonical) {
  EXPECT_EQ(Access({{4, 3, 4}, {12, 1, 7}, {12, 5, 0}, {1, 4, 1}}), Access::identity(12));
  EXPECT_EQ(Access::identity(1), Access());
  EXPECT_EQ(Access({{1, 4, 1}, {4, 3, 8}}).digits().size(), 2);
}

TEST(Access, TransposingTwiceIsTheIdentity) {
  std::optional<Access> once = Access::identity(6).restride({2, 3}, {1, 2});
  ASSERT_EQ(once, Access({{1, 3, 2}, {3, 2, 1}}));
  EXPECT_EQ(once->restride({3, 2}, {1, 3}), Access::identity(6));
}

TEST(Access, CutsOnlyWhereAxesComeApart) {
  Access transposed({{1, 3, 2}, {3, 2, 1}});
  EXPECT_EQ(transposed.restride({2, 3}, {3, 1}), transposed);
  EXPECT_EQ(transposed.restride({2, 3}, {1, 2}), std::nullopt);
  EXPECT_EQ(transposed.by_loop({3, 2}), std::nullopt);
}

TEST(Access, RefusesDigitsThatCarryTogether) {
  EXPECT_EQ(Access({{1, 3, 1}, {3, 3, 1}}).restride({2, 4}, {1, 2}), std::nullopt);
}

TEST(Access, FollowsSlicesOfAnyStep) {
  std::mt19937 random(2);
  int followed = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Numbers shape = random_shape(120, random);
    std::vector<Access::Digit> digits;
    int64_t start = 0;
    int64_t points = 1;
    // A random slice of a tensor with as many elements, which is then reshaped and rearranged.
    const Numbers sliced = trial % 2 == 0 ? shape : random_shape(120, random);
    for (int64_t axis = std::ssize(sliced) - 1, stride = 1; axis >= 0; stride *= sliced[axis--]) {
      const auto first = static_cast<int64_t>(random() % sliced[axis]);
      const int64_t step = Numbers{-2, -1, 1, 3}[random() % 4];
      const int64_t size = 1 + (step > 0 ? sliced[axis] - 1 - first : first) / std::abs(step);
      digits.push_back({points, size, step * stride});
      start += first * stride;
      points *= size;
    }
    const Numbers strides = random_layout(shape, random).first;
    const std::optional<Access> access = Access(digits, start).restride(shape, strides);
    if (!access) continue;
    ++followed;
    for (int64_t point = 0; point < points; ++point) {
      const Numbers index = unravel(start + offset_at(digits, point), shape);
      ASSERT_EQ(access->offset() + offset_at(access->digits(), point),
                std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0}));
    }
  }
  EXPECT_GT(followed, 1500);
}

TEST(Access, EmptySpacesTouchNothing) {
  EXPECT_EQ(Access::identity(0).restride({3, 0}, {1, 3}), Access());
  EXPECT_TRUE(Access::identity(0).by_loop({0, 3}));
}

void expect_same_by_loop(const Access& access, const Numbers& extents, const Numbers& offsets) {
  auto loops = access.by_loop(extents);
  if (!loops) return;
  for (int64_t point = 0; point < product(extents); ++point) {
    Numbers trips = unravel(point, extents);
    int64_t offset = 0;
    for (size_t loop = 0; loop < trips.size(); ++loop) {
      offset += offset_at((*loops)[loop], trips[loop]);
    }
    ASSERT_EQ(offset, offsets[point]);
  }
}

TEST(Access, AgreesWithIndexingThroughRandomChains) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    // Powers of two can always be cut, so those chains must never be refused.
    bool always_fits = trial % 2 == 0;
    const int64_t points = always_fits ? 64 : 120;
    Numbers offsets(points);
    std::iota(offsets.begin(), offsets.end(), 0);
    Access access = Access::identity(points);

    int64_t count = points;
    for (int link = 0; link < 4; ++link) {
      Numbers shape = random_shape(count, random);
      auto [strides, source_count] = random_layout(shape, random);
      std::optional<Access> next = access.restride(shape, strides);
      ASSERT_TRUE(next || (!always_fits && link > 0));
      if (!next) break;
      access = *next;
      count = source_count;
      for (int64_t point = 0; point < points; ++point) {
        Numbers index = unravel(offsets[point], shape);
        offsets[point] =
            std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
        ASSERT_EQ(offset_at(access.digits(), point), offsets[point]);
      }
      Numbers extents = random_shape(points, random);
      ASSERT_TRUE(access.by_loop(extents) || !always_fits);
      expect_same_by_loop(access, extents, offsets);
    }
  }
}

}  // namespace
}  // namespace abele::ir
