#include <cstdlib>
#include <random>

#include <unistd.h>

#include "tests/runtime/expect_error.h"
#include "tests/runtime/hand_built.h"

extern "C" {
void GOMP_parallel(void (*function)(void*), void* data, unsigned threads, unsigned flags);
int omp_get_max_threads();
int omp_get_thread_num();
}

namespace abele::test {
namespace {

using runtime::MatmulShape;

/// The form of a weight gradient: oneDNN splits its long sum between the threads.
constexpr MatmulShape kLongSum{1, 16, 16, 8192, true, false};

/// A matmul of small whole numbers, whose sums are exact in any order.
class Product {
 public:
  explicit Product(const MatmulShape& shape, int threads = 2)
      : shape_(shape), loaded_(build(shape), threads) {}

  bool is_right() {
    const auto [batch, m, n, k, transpose_lhs, transpose_rhs] = shape_;
    const std::vector<float> lhs = random_values(batch * m * k);
    const std::vector<float> rhs = random_values(batch * k * n);
    std::vector<float> expected(batch * m * n);
    for (std::int64_t at = 0; at < std::ssize(expected); ++at) {
      const std::int64_t b = at / (m * n);
      const std::int64_t i = at / n % m;
      const std::int64_t j = at % n;
      for (std::int64_t l = 0; l < k; ++l) {
        expected[at] += lhs[b * m * k + (transpose_lhs ? l * m + i : i * k + l)] *
                        rhs[b * k * n + (transpose_rhs ? j * k + l : l * n + j)];
      }
    }
    std::vector<float> result(expected.size(), std::numeric_limits<float>::quiet_NaN());
    const std::vector<float> dirt = result;
    loaded_.run({lhs, rhs, dirt, result});
    return result == expected;
  }

 private:
  static HandBuilt build(const MatmulShape& shape) {
    HandBuilt built;
    const std::int64_t size = shape.batch * shape.m * shape.n;
    Commands main = built.function(4 * size, 3);
    main.receive(built.input({shape.batch * shape.m * shape.k}, float32), 0);
    main.receive(built.input({shape.batch * shape.k * shape.n}, float32), 1);
    // What the result's buffer held before must not matter.
    main.receive(built.input({size}, float32), 2);
    main.copy(slot(2), frame(0), 4 * size);
    format::Matmul& matmul = *main.add().mutable_matmul();
    *matmul.mutable_lhs() = slot(0);
    *matmul.mutable_rhs() = slot(1);
    *matmul.mutable_result() = frame(0);
    matmul.set_batch(shape.batch);
    matmul.set_m(shape.m);
    matmul.set_n(shape.n);
    matmul.set_k(shape.k);
    matmul.set_transpose_lhs(shape.transpose_lhs);
    matmul.set_transpose_rhs(shape.transpose_rhs);
    main.send(built.output({size}, float32), frame(0));
    return built;
  }

  std::vector<float> random_values(std::int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random_() % 9) - 4;
    return values;
  }

  MatmulShape shape_;
  Loaded loaded_;
  std::minstd_rand random_;
};

TEST(Matmul, IsRightInEveryTransposition) {
  for (const auto& [batch, m, n, k] : std::vector<std::array<int, 4>>{
           {1, 65, 47, 130}, {3, 5, 33, 17}, {1, 1, 40, 9}, {2, 40, 1, 9}, {2, 7, 9, 1}}) {
    for (const int flips : {0, 1, 2, 3}) {
      EXPECT_TRUE(Product({batch, m, n, k, flips % 2 == 1, flips / 2 == 1}).is_right())
          << to_string({batch, m, n, k, flips});
    }
  }
}

TEST(Matmul, TakesEmptyOperands) {
  EXPECT_TRUE(Product({1, 2, 3, 0, false, false}).is_right());
  EXPECT_TRUE(Product({0, 2, 3, 4, false, false}).is_right());
}

TEST(Matmul, FollowsTheTeamInAndOutOfAParallelRegion) {
  const int application_threads = omp_get_max_threads();
  Product product(kLongSum, application_threads + 1);
  EXPECT_TRUE(product.is_right());
  const auto region = [](void* data) {
    if (omp_get_thread_num() == 0) EXPECT_TRUE(static_cast<Product*>(data)->is_right());
  };
  GOMP_parallel(region, &product, 2, 0);
  EXPECT_TRUE(product.is_right());
  EXPECT_EQ(omp_get_max_threads(), application_threads);
}

TEST(ForkedMatmul, RaisesWithThreadsAndWorksWithOne) {
  Product product(kLongSum);
  ASSERT_TRUE(product.is_right());
  const auto child = [&] {
    alarm(60);
    const bool raised = throws<RuntimeError>([&] { product.is_right(); }, "was forked");
    std::_Exit(raised && Product(kLongSum, 1).is_right() ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace abele::test
