// What programs mean: storage, calls, loops, and the ops that are composed of others.

#include <cmath>
#include <limits>
#include <tuple>

#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

namespace updates = ops::var_updates;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

using Program = Running;

TEST_P(Program, OpsThatChangeNothingStillCopy) {
  const Tensor x = variable(floats({2}, {1, 2}));
  const std::vector<Tensor> copies{x.reshape({2}),
                                   x.T(),
                                   ops::cast(x, float32),
                                   ops::identity(x),
                                   ops::maximum({x}),
                                   ops::broadcast_to(x, {2}),
                                   ops::sum(x, {.axis = Axes{}})};
  x += 10;
  for (const Tensor& copy : copies) expect(copy, {1, 2});
  expect(x, {11, 12});
}

TEST_P(Program, WritesPassThroughViews) {
  const Tensor x = fed(floats({2, 2}, {1, 2, 3, 4}));
  const Tensor flat = x.T_().flatten_();
  EXPECT_TRUE((flat += floats({4}, {10, 20, 30, 40})).same_as(flat));
  expect(x, {11, 32, 23, 44});
  const Tensor alias = ops::add_(x, x.T_());
  EXPECT_FALSE(alias.same_as(x));
  alias /= 11;
  x -= 1;
  x *= 2;
  expect(flat, {2, 8, 8, 14});
}

TEST_P(Program, InputsAreByValueUnlessMarked) {
  const Tensor a = fed(floats({}, {1}));
  const Tensor b = fed(floats({}, {10}));
  const Graph bump = ir.create_graph(
      [](const Tensor& by_value, const TensorByRef& by_ref) {
        by_value += 1;
        by_ref += by_value;
        return by_value;
      },
      a, b);
  const auto [result] = ops::call<1>(bump, a, b);
  result += 100;
  expect(a, {1});
  expect(b, {12});
  ops::call_with_info(bump, a, b).set_parent_input_modified(a);
  ops::call(bump, a, b);
  expect(a, {2});
  expect(b, {17});
  expect(result, {102});
}

TEST_P(Program, CallsTakeListsAndHostData) {
  const std::vector<Tensor> pair{fed(floats({2}, {1, 2})), fed(floats({2}, {3, 4}))};
  const Graph f =
      ir.create_graph([](const std::vector<Tensor>& xs, const Tensor& scale,
                         int shift) { return std::tuple(xs[0] * scale + shift, xs[1]); },
                      pair, TensorSpec{{}, float32}, 5);
  const auto [first, second] = ops::call<2>(f, pair, 2);
  expect(first, {7, 9});
  expect(second, {3, 4});
  expect(ops::call(f, ints({2}, {5, 6}), pair[0], 0.5)[0], {7.5, 8});
}

TEST_P(Program, RepeatCarriesOutputsAndAccumulatesByReference) {
  const Tensor x = fed(floats({}, {1}));
  const Tensor fresh = fed(floats({}, {2}));
  const Tensor total = variable(0.0);
  const Graph body = ir.create_graph(
      [](const Tensor& carried, const Tensor& factor, const TensorByRef& sum) {
        factor += 1;
        sum += carried;
        return carried * factor;
      },
      x, fresh, total);
  expect(ops::repeat(body, 3, x, fresh, total)[0], {27});
  expect(total, {13});
  expect(ops::repeat(body, 0, x, fresh, total)[0], {1});
  expect(total, {13});
}

TEST_P(Program, CallsGainOutputsAndKeepTheirTensors) {
  const Tensor x = fed(floats({}, {3}));
  const Graph f = ir.create_graph([](const Tensor& t) { return t * t; }, x);
  const CallSiteInfo call = ops::call_with_info(f, x);
  const Tensor square = call.parent_output(0);
  const Tensor earlier_use = square + 1;
  {
    const auto inside = f.enter();
    graph_output(-f.outputs()[0]);
  }
  EXPECT_TRUE(call.parent_output(0).same_as(square));
  expect(earlier_use + square, {19});
  expect(call.parent_output(1), {-9});
}

TEST_P(Program, DeclarationsMayShareAName) {
  const Tensor w = variable(1.0, {.name = "main"});
  const auto in = h2d_stream({}, float32, "main");
  const Graph bump = ir.add_program("bump");
  const auto out = d2h_stream({}, float32, "bump");
  {
    const auto inside = bump.enter();
    w += ops::host_load(in);
  }
  ops::host_store(out, w);
  EXPECT_EQ(w.name(), in.name());
  const Session session = compile();
  session.run({{in, floats({}, {4})}}, {.program = "bump"});
  EXPECT_EQ(session.run()[out].item<float>(), 5);
}

TEST_P(Program, MatmulFollowsNumPy) {
  const Tensor vector = fed(floats({2}, {1, 2}));
  const Tensor batch = fed(floats({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
  const Tensor matrix = fed(floats({2, 2}, {0, 1, 2, 0}));
  EXPECT_EQ(ops::matmul(vector, vector).shape(), Shape{});
  EXPECT_EQ(ops::matmul(vector, batch).shape(), (Shape{2, 2}));
  expect(ops::matmul(vector, vector), {5});
  expect(ops::matmul(vector, batch), {7, 10, 19, 22});
  expect(ops::matmul(batch, vector), {5, 11, 17, 23});
  expect(ops::matmul(batch, matrix), {4, 1, 8, 3, 12, 5, 16, 7});
  expect(ops::matmul(matrix, batch), {3, 4, 2, 4, 7, 8, 10, 12});
}

TEST_P(Program, IgnoredRowsCountForNothing) {
  const Tensor probs = fed(floats({3, 2}, {0.25, 0.75, kNaN, kNaN, 0.5, 0.5}));
  const Tensor labels = fed(ints({3}, {0, -100, 1}));
  const float log2 = std::log(2.0F);
  expect(ops::nll_loss(probs, labels, {.ignore_index = -100, .reduction = "none"}),
         {2 * log2, 0, log2});
  expect(ops::cross_entropy(ops::log(probs), labels, {.ignore_index = -100}), {1.5F * log2});
  const auto [loss, dx] =
      ops::nll_loss_with_softmax_grad(probs, labels, {.loss_grad = 4, .ignore_index = -100});
  expect(loss, {1.5F * log2});
  expect(dx, {-1.5, 1.5, 0, 0, 1, -1});
  expect(ops::nll_loss(probs, labels * 0, {.ignore_index = 0}), {0});
}

TEST_P(Program, LabelsMayBeNarrowerThanTheClassCount) {
  const Tensor labels = fed(HostArray::of<std::uint8_t>({1}, {156}));
  // As a byte, -100 would be 156.
  expect(ops::cross_entropy(ops::init({1, 512}, float32), labels, {.ignore_index = -100}),
         {std::log(512.0F)});
}

TEST_P(Program, AStrayLabelNamesItsLoss) {
  const auto stream = h2d_stream({1}, int32);
  const Tensor loss = ops::cross_entropy(variable(floats({1, 2}, {0, 1})), ops::host_load(stream));
  ops::host_store(d2h_stream({}, float32), loss);
  const auto run = [&] { compile().run({{stream, ints({1}, {2})}}); };
  EXPECT_THAT(run, testing::ThrowsMessage<IndexError>(testing::AllOf(
                       testing::HasSubstr("cross_entropy: label"), testing::HasSubstr(__FILE__))));
}

TEST_P(Program, UpdatesTakeNumbersOrTensorsAsFactors) {
  const Tensor t = variable(floats({2}, {4, 8}));
  const Tensor x = fed(ints({2}, {1, 2}));
  const Tensor quarter = fed(floats({1}, {0.25}));
  expect(updates::accumulate_(t, x, 4), {8, 16});
  expect(updates::accumulate_moving_average_(t, x, quarter), {2.75, 5.5});
  expect(updates::accumulate_moving_average_square_(t, x, 0.5), {1.875, 4.75});
  expect(ops::scaled_add_(t, x, {.a = 8, .b = quarter}), {15.25, 38.5});
  expect(updates::accumulator_scale_(fed(floats({}, {kNaN})), 0), {0});
}

TEST_P(Program, AdamsFirstStepIsExactForBetasNearOne) {
  const Tensor gradient = fed(floats({2}, {3, -0.5}));
  const Tensor m = variable(floats({2}, {0, 0}));
  const Tensor v = variable(floats({2}, {0, 0}));
  const Tensor step = variable(0);
  updates::accumulate_moving_average_(m, gradient, 0.9);
  updates::accumulate_moving_average_square_(v, gradient, 0.99999);
  const updates::AdamOptions options{
      .weight = gradient, .time_step = step, .weight_decay = 0.5, .beta1 = 0.9, .beta2 = 0.99999};
  expect(updates::adam_updater(m, v, options), {2.5, -1.25});
  expect(step, {1});
}

ABELE_ON_EACH_DEVICE(Program);

}  // namespace
}  // namespace abele::test
