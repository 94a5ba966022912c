// The C++ spelling of each family of ops. Python's op table has the breadth of dtypes and sizes.

#include <functional>
#include <thread>

#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

using Language = Running;
using testing::ElementsAre;

TEST_P(Language, IndexingReadsAndWrites) {
  const Tensor t = fed(floats({2, 3}, {1, 2, 3, 4, 5, 6}));
  expect(t.at({-1, range(0, 3, 2)}), {4, 6});
  expect(t.at({all, new_axis, 1}), {2, 5});
  expect(t.at({ints({3}, {1, 0, -1}), 0}), {4, 1, 4});
  t.set({ellipsis, range({}, {}, -2)}, floats({2}, {10, 20}));
  expect(t, {20, 2, 10, 20, 5, 10});
}

TEST_P(Language, WritesPassThroughSlicesAndConcatenations) {
  const Tensor a = fed(floats({3}, {1, 2, 3}));
  const Tensor b = fed(floats({1}, {4}));
  const Tensor both = ops::concat_({ops::slice_(a, {.start = {1}}), b});
  both += ops::flip(both);
  expect(a, {1, 6, 6});
  expect(b, {6});
}

TEST_P(Language, Rearrangements) {
  const Tensor t = ops::arange(4).reshape({2, 2});
  expect(ops::roll(t, 1, 0), {2, 3, 0, 1});
  expect(ops::roll(t, {1, 1}, {0, 1}), {3, 2, 1, 0});
  expect(ops::pad(ops::arange(1, 5, {.step = 2}), {{1, 2}}, 9), {9, 1, 3, 9, 9});
  expect(ops::tile(ops::split(t, 2).back(), {1, 2}), {2, 3, 2, 3});
}

TEST_P(Language, GatherScatterAndSort) {
  const Tensor t = fed(floats({4}, {30, 10, 40, 20}));
  const Tensor indices = fed(ints({3}, {-1, 0, 3}));
  expect(ops::gather(t, indices), {20, 30, 20});
  expect(ops::gather(t, indices + 1, {.zero_OOR = true}), {30, 10, 0});
  expect(ops::scatter_reduce(t.at({range(0, 3)}), indices, "sum", {.axis_size = 4}),
         {10, 0, 0, 70});
  expect(ops::sort(t), {10, 20, 30, 40});
  const auto [values, positions] = ops::topk(t, 2);
  expect(values, {40, 30});
  expect(positions, {2, 0});
}

TEST_P(Language, AStrayIndexThrowsAfterTheStep) {
  ops::host_store(d2h_stream({}, float32), ops::gather(variable(floats({1}, {0})), variable(1)));
  EXPECT_THAT([&] { compile().run(); },
              testing::ThrowsMessage<IndexError>(testing::HasSubstr("language_test.cpp")));
}

TEST_P(Language, Windows) {
  const Tensor t = fed(floats({1, 1, 4}, {1, 2, 4, 8}));
  const Tensor weight = fed(floats({1, 1, 2}, {1, 10}));
  expect(ops::conv(t, weight, {.stride = {2}, .padding = {1, 1}}), {10, 42, 8});
  expect(ops::conv_transpose(t, weight), {1, 12, 24, 48, 80});
  expect(ops::max_pool(t, {2}), {2, 4, 8});
  expect(ops::average_pool(t, {2}, {.stride = {2}, .padding = {1, 1}}), {1, 3, 8});
  expect(ops::interpolate(t, {1, 1, 0.5}, {.mode = "linear"}), {1.5, 6});
}

TEST_P(Language, NormsAttentionAndEinsum) {
  const Tensor t = fed(floats({2, 2}, {1, 3, 5, 2}));
  const Tensor ones = fed(floats({2}, {1, 1}));
  expect(ops::layer_norm(t, ones, ones, /*eps=*/0), {0, 2, 2, 0});
  expect(ops::einsum("ij,kj->ki", {t, t}), {10, 11, 11, 29});
  // With equal scores, each query gets the mean of the values that it may see.
  const Tensor values = t.reshape({1, 2, 1, 2});
  expect(ops::attention(values * 0, values, values, {.causal = true}), {1, 3, 3, 2.5});
}

TEST_P(Language, NarrowFloats) {
  const Tensor t = fed(floats({2}, {17, 19}));
  const Tensor t8 = ops::pow2scale_cast_to_fp8(t, constant(0), float8_e4m3fn);
  expect(ops::pow2scale_cast_from_fp8(t8, fed(ints({}, {-1})), float32), {8, 10});
  expect(ops::matmul_pow2scaled(t8, t8, constant(1)), {2 * (16 * 16 + 20 * 20)});
  expect(ops::cast(ops::cast(t + 240, bfloat16), float64), {256, 260});
}

TEST_P(Language, BranchesAndLoops) {
  const Tensor x = fed(floats({}, {3}));
  const Graph doubled = ir.create_graph([](const Tensor& t) { return t * 2; }, x);
  const Graph negated = ir.create_graph([](const Tensor& t) { return -t; }, x);
  const Graph is_small = ir.create_graph([](const Tensor& t) { return t < 40; }, x);
  expect(ops::conditional(x > 5, doubled, negated, {{x}}, {{x}}).front(), {-3});
  expect(ops::repeat(doubled, fed(ints({}, {2})), x).front(), {12});
  expect(ops::while_loop(is_small, doubled, x).front(), {48});

  const auto step = [&](const std::vector<Tensor>& carry, const std::vector<Tensor>& row) {
    const Tensor next = carry.front() * x + row.front();
    return ScanResult{.carry = {next}, .ys = {next}};
  };
  expect(ops::scan(step, {x}, {fed(floats({2}, {1, 2}))}).ys.front(), {10, 32});
}

TEST_P(Language, PrintsGoToTheStandardError) {
  ops::print_tensor(variable(ints({2}, {1, -20})), {.title = "pair"});
  const Session session = compile();
  testing::internal::CaptureStderr();
  session.run();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("pair.*\\[ *1 +-20\\]\n"));
}

ABELE_ON_EACH_DEVICE(Language);

TEST(Handles, OutliveTheirIr) {
  const Tensor survivor = [] {
    const auto scope = Ir().main_graph().enter();
    return variable(2.5);
  }();
  EXPECT_EQ(Session(survivor.ir()).get_tensor_data(survivor).item<float>(), 2.5);

  const auto elsewhere = Ir().main_graph().enter();
  EXPECT_THROW(ops::exp(survivor), ValueError);
}

TEST(Threads, BuildAndRunSeparateIrs) {
  const auto sum_up_to = [](int count, int& result) {
    const Ir ir;
    const auto scope = ir.main_graph().enter();
    const Tensor total = variable(0);
    for (int term = 1; term <= count; ++term) total += term;
    const Session session(ir);
    session.run();
    result = session.get_tensor_data(total).item<int>();
  };
  std::vector<int> sums(2);
  {
    const std::jthread first(sum_up_to, 100, std::ref(sums[0]));
    const std::jthread second(sum_up_to, 200, std::ref(sums[1]));
  }
  EXPECT_THAT(sums, ElementsAre(5050, 20100));
}

}  // namespace
}  // namespace abele::test
