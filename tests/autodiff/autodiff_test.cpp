#include <cmath>
#include <limits>
#include <tuple>

#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;
using transforms::autodiff;
using transforms::ExpectedConnectionType;
using transforms::GradGraphInfo;
using Tensors = std::vector<Tensor>;

Tensor product(const Tensor& a, const Tensor& b) { return a * b; }
Tensor cube(const Tensor& x) { return x * x * x; }

/// Calls a graph and then its gradient graph, with ones for the gradients provided.
Tensors backpropagate(const GradGraphInfo& info, const Tensors& arguments) {
  const CallSiteInfo call = ops::call_with_info(info.forward_graph, arguments);
  Tensors seeds;
  for (const auto& [type, tensor] : info.expected_inputs) {
    if (type == ExpectedConnectionType::FwdGrad) {
      seeds.push_back(ops::init(tensor.shape(), tensor.dtype()) + 1);
    }
  }
  return ops::call(info.graph, seeds, info.inputs_dict(call));
}

/// The gradients of the sum of all that `fn` returns.
template <typename Fn, typename... Args>
Tensors gradients(Fn fn, const Args&... arguments) {
  return backpropagate(autodiff(get_ir().create_graph(fn, arguments...)), {arguments...});
}

using Gradient = Running;

TEST_P(Gradient, SumsFanOutAndReducesBroadcasts) {
  const Tensors d = gradients([](const Tensor& x, const Tensor& b) { return x * b + x / b - b; },
                              fed(floats({2, 2}, {1, 2, 3, 4})), fed(floats({2}, {1, 2})));
  expect(d[0], {2, 2.5, 2, 2.5});
  expect(d[1], {-2, 2.5});
}

TEST_P(Gradient, OfMatmul) {
  const Tensors d = gradients(
      [](const Tensor& a, const Tensor& b) { return ops::matmul(a, b) * floats({2}, {1, 10}); },
      fed(floats({2, 1, 3}, {1, 2, 3, 4, 5, 6})), fed(floats({3, 2}, {1, 2, 3, 4, 5, 6})));
  expect(d[0], {21, 43, 65, 21, 43, 65});
  expect(d[1], {5, 50, 7, 70, 9, 90});
}

TEST_P(Gradient, AtKinksAndTies) {
  const Tensor x = fed(floats({4}, {-1, 0, 2, 2}));
  expect(gradients([](const Tensor& t) { return ops::relu(t); }, x)[0], {0, 0, 1, 1});
  expect(gradients([](const Tensor& t) { return ops::abs(t); }, x)[0], {-1, 0, 1, 1});
  expect(gradients([](const Tensor& t) { return ops::max(t); }, x)[0], {0, 0, 0.5, 0.5});
  expect(gradients([](const Tensor& t) { return ops::minimum({t, constant(0.0)}); }, x)[0],
         {1, 0.5, 0, 0});
}

TEST_P(Gradient, IsZeroWhereNoneFlows) {
  const Tensor x = fed(floats({}, {3}));
  const Tensors d = gradients(
      [](const Tensor& a, const Tensor& blocked, const Tensor& whole, const Tensor& /*unused*/) {
        return a * blocked.detach() * ops::cast(whole, float32);
      },
      x, x, fed(ints({}, {2})), x);
  expect(d[0], {6});
  for (const Tensor& zero : {d[1], d[2], d[3]}) expect(zero, {0});
  EXPECT_EQ(d[2].dtype(), int32);
}

TEST_P(Gradient, OfAnIgnoredRowIsExactlyZero) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const Tensors d = gradients(
      [](const Tensor& logits, const Tensor& labels) {
        return ops::cross_entropy(logits, labels, {.ignore_index = 7});
      },
      fed(floats({2, 2}, {0, std::log(3.0F), nan, 1})), fed(ints({2}, {0, 7})));
  expect(d[0], {-0.75, 0.75, 0, 0});
}

TEST_P(Gradient, SeesEachValueAsItWasWhenRead) {
  const auto mutating = [](const Tensor& x) {
    x *= x;
    const Tensor square = ops::identity(x);
    const Tensor view = square.T_();
    view *= x;
    x += 100;
    return square;
  };
  // Element (i, j) is x[i][j]^2 x[j][i]^2.
  expect(gradients(mutating, fed(floats({2, 2}, {1, 2, 3, 4})))[0], {4, 72, 48, 256});
}

TEST_P(Gradient, OfAGraphThatOverwritesAndReturnsItsInput) {
  const Tensor x = fed(floats({}, {std::log(2.0F)}));
  const auto in_place = [](const TensorByRef& t) {
    ops::exp_(t);
    return t;
  };
  expect(gradients(in_place, x)[0], {2});
}

TEST_P(Gradient, GrowsEarlierCallsButNotLaterRepeats) {
  const Tensor x = fed(floats({}, {2}));
  const Graph f = ir.create_graph(cube, x);
  const CallSiteInfo call = ops::call_with_info(f, x);
  const GradGraphInfo info = autodiff(f);
  const CallSiteInfo loop = ops::repeat_with_info(f, 2, x);
  EXPECT_EQ(call.outputs().size(), 2);
  EXPECT_EQ(loop.outputs().size(), 1);
  EXPECT_THROW(info.inputs_dict(loop), TypeError);
  expect(call.parent_output(0), {8});
  expect(loop.parent_output(0), {512});
  expect(ops::call<1>(f, x)[0], {8});
  expect(ops::call(info.graph, 0.5, info.inputs_dict(call))[0], {6});
}

TEST_P(Gradient, RecomputesAGraphThatIsRepeatedAlready) {
  const Tensor x = fed(floats({}, {2}));
  const Graph f = ir.create_graph(cube, x);
  expect(ops::repeat<1>(f, 2, x)[0], {512});
  expect(backpropagate(autodiff(f), {x})[0], {12});
  EXPECT_EQ(f.outputs().size(), 1);
}

TEST_P(Gradient, PassesThroughLoopsBranchesAndWritesByReference) {
  const Tensor x = fed(floats({}, {2}));
  const Graph square = ir.create_graph([](const TensorByRef& t) { t *= t; }, x);
  const Graph cubed = ir.create_graph(cube, x);
  const Graph negated = ir.create_graph([](const Tensor& t) { return -t; }, x);
  const auto writing = [&](const Tensor& t) {
    ops::call(square, t);
    return t;
  };
  const auto branching = [&](const Tensor& t) {
    return ops::conditional(t > 0, cubed, negated, {{t}}, {{t}});
  };
  expect(gradients(writing, x)[0], {4});
  expect(gradients([&](const Tensor& t) { return ops::repeat(cubed, 2, t); }, x)[0], {9 * 256});
  expect(gradients(branching, x)[0], {12});
  expect(gradients(branching, -x)[0], {-1});
}

TEST_P(Gradient, PassesThroughNestedCalls) {
  const Tensor x = fed(floats({}, {2}));
  const Graph inner = ir.create_graph(cube, x);
  const Graph middle = ir.create_graph(
      [&](const Tensor& a, const Tensor& b) { return ops::call(inner, a * b)[0]; }, x, x);
  // (3x)^3 + (x * x)^3, whose two calls need different gradients.
  const Graph outer = ir.create_graph(
      [&](const Tensor& t) { return ops::call(middle, t, 3)[0] + ops::call(middle, t, t)[0]; }, x);
  const auto all = transforms::autodiff_all(outer);
  EXPECT_EQ(all.size(), 3);
  EXPECT_EQ(all.at(middle).expected_outputs.size(), 2);
  expect(backpropagate(all.at(outer), {x})[0], {324 + 192});
}

TEST_P(Gradient, OfACalleeCanBeGiven) {
  const Tensor x = fed(floats({}, {2.5}));
  const Graph floor =
      ir.create_graph([](const Tensor& t) { return ops::cast(ops::cast(t, int32), float32); }, x);
  const GradGraphInfo straight_through{
      .graph = ir.create_graph([](const Tensor& g, const Tensor& t) { return g * t; }, x, x),
      .forward_graph = floor,
      .expected_inputs = {{ExpectedConnectionType::FwdGrad, floor.outputs()[0]},
                          {ExpectedConnectionType::Fwd, floor.inputs()[0]}},
      .expected_outputs = {{ExpectedConnectionType::FwdGrad, floor.inputs()[0]}}};
  const Graph f = ir.create_graph([&](const Tensor& t) { return ops::call(floor, t * 2); }, x);
  expect(backpropagate(autodiff(f), {x})[0], {0});
  const auto info = autodiff(f, {.called_graphs_grad_info = {{floor, straight_through}}});
  expect(backpropagate(info, {x})[0], {10});
}

TEST_P(Gradient, MapsBackToTheCallersTensors) {
  const Tensor x = fed(floats({}, {3}));
  const Graph f = ir.create_graph(product, x, x);
  const GradGraphInfo info = autodiff(f);
  const CallSiteInfo forward = ops::call_with_info(f, x, x);
  const CallSiteInfo backward = ops::call_with_info(info.graph, 1, info.inputs_dict(forward));
  expect(info.fwd_graph_ins_to_grad_parent_outs(backward).at(f.inputs()[1]), {3});
  expect(info.fwd_parent_ins_to_grad_parent_outs(forward, backward).at(x), {6});
  EXPECT_THROW(info.inputs_dict(backward), TypeError);
}

TEST_P(Gradient, HasAGradientToo) {
  // The derivative of the first element of the gradient of `fn`.
  const auto curvature = [](auto fn, const Tensor& x) {
    const auto slope = [&](const Tensor& t) { return gradients(fn, t)[0] * floats({2}, {1, 0}); };
    return gradients(slope, x)[0];
  };
  // The softmax of x is [1/4, 3/4], and its Jacobian ±3/16.
  const Tensor x = fed(floats({2}, {0, std::log(3.0F)}));
  const auto first = [](const Tensor& t) { return t * floats({2}, {1, 0}); };
  expect(curvature(cube, x + 2), {12, 0});
  expect(curvature([](const Tensor& t) { return ops::gelu(t); }, x), {0.7978846, 0});
  expect(curvature([](const Tensor& t) { return ops::cross_entropy(t, constant(1)); }, x),
         {0.1875, -0.1875});
  expect(curvature([&](const Tensor& t) { return first(ops::log_softmax(t)); }, x),
         {-0.1875, 0.1875});
  expect(curvature([&](const Tensor& t) { return first(ops::softmax(t)); }, x),
         {0.09375, -0.09375});
}

TEST_P(Gradient, IgnoresLoopsAndWritesOffItsPath) {
  const Tensor x = fed(floats({}, {2}));
  const Graph body = ir.create_graph([](const Tensor& t) { return cube(t.detach()); }, x);
  const Graph count = ir.create_graph(
      [](const Tensor& t, const TensorByRef& calls) {
        calls += 1;
        return t * 2;
      },
      x, x);
  const auto f = [&](const Tensor& t) {
    const Tensor calls = ops::init({}, float32) + 2;
    const Tensor twice = ops::call(count, t, calls)[0];
    return twice * calls * ops::repeat(body, 1, t.detach())[0];
  };
  expect(gradients(f, x)[0], {48});
}

TEST_P(Gradient, OfALongChain) {
  const auto chain = [](Tensor t) {
    for (int i = 0; i < 10'000; ++i) t = -t;
    return t;
  };
  expect(gradients(chain, fed(floats({}, {5})))[0], {1});
}

ABELE_ON_EACH_DEVICE(Gradient);

class Autodiff : public Building {
 protected:
  const TensorSpec matrix{{2, 2}, float32};
};

TEST_F(Autodiff, DemandsNothingForALinearGraph) {
  const Graph f = ir.create_graph(
      [](const Tensor& x) { return ops::mean(x.T() * floats({2}, {1, 2}) + 3); }, matrix);
  EXPECT_EQ(autodiff(f).expected_inputs.size(), 1);
  EXPECT_EQ(f.outputs().size(), 1);
}

TEST_F(Autodiff, DemandsOnlyWhatTheRequiredGradientsUse) {
  const Graph f = ir.create_graph(
      [](const Tensor& x, const Tensor& w) { return ops::exp(ops::matmul(x.T(), w)); }, matrix,
      matrix);
  const GradGraphInfo info = autodiff(f, {.grads_required = Tensors{f.inputs()[1]}});
  const Tensors expected{f.outputs()[0], f.inputs()[0], f.outputs()[0]};
  EXPECT_TRUE(std::ranges::equal(info.inputs(), expected, std::equal_to<Tensor>()));
  EXPECT_EQ(info.expected_inputs[0].connection_type, ExpectedConnectionType::FwdGrad);
  EXPECT_EQ(info.expected_inputs[2].connection_type, ExpectedConnectionType::Fwd);
  EXPECT_TRUE(info.outputs().at(0).same_as(f.inputs()[1]));
  EXPECT_EQ(f.outputs().size(), 1);
}

TEST_F(Autodiff, SavesAValueOnce) {
  const Graph f = ir.create_graph([](const Tensor& x) { return (x *= x) + 1; }, matrix);
  const Tensors outputs = f.outputs();
  autodiff(f, {.grads_provided = outputs});
  autodiff(f, {.grads_provided = outputs});
  EXPECT_EQ(f.outputs().size(), 2);
}

TEST_F(Autodiff, RefusesARunTimeCountAndEditsNothing) {
  const Graph body = ir.create_graph(cube, matrix);
  const int line = __LINE__ + 2;
  const auto looping = [&](const Tensor& x) {
    return ops::repeat(body, constant(2), ops::call(body, x));
  };
  const Graph f = ir.create_graph(looping, matrix);
  const std::string before = ir.str();
  EXPECT_THAT([&] { autodiff(f); },
              ThrowsMessage<ValueError>(AllOf(HasSubstr("run-time count"),
                                              HasSubstr(__FILE__ ":" + std::to_string(line)))));
  EXPECT_EQ(ir.str(), before);
}

TEST_F(Autodiff, SeesThroughALoopWhoseBodyHasGrown) {
  const Graph body = ir.create_graph(
      [](const Tensor& x, const TensorByRef& trips) {
        trips += 1;
        return cube(x);
      },
      matrix, matrix);
  const auto counting = [&](const Tensor& x) {
    const Tensor trips = ops::init(matrix.shape, matrix.dtype);
    ops::repeat(body, 2, x, trips);
    return x * trips;
  };
  const Graph f = ir.create_graph(counting, matrix);
  autodiff(body);
  EXPECT_EQ(autodiff(f).expected_inputs.size(), 2);
}

TEST_F(Autodiff, ChecksItsArguments) {
  const Graph f = ir.create_graph("f", product, matrix, matrix);
  const Graph caller = ir.create_graph([&](const Tensor& x) { return ops::call(f, x, x); }, matrix);
  GradGraphInfo half = autodiff(f, {.grads_required = Tensors{f.inputs()[0]}});
  expect_error<ValueError>("autodiff: 'main' is a program; differentiate a subgraph",
                           [&] { autodiff(ir.main_graph()); });
  expect_error<ValueError>("autodiff: tensor 'f_subgraph(0)/t' is no output of 'f_subgraph(0)'",
                           [&] { autodiff(f, {.grads_provided = f.inputs()}); });
  const auto with_half = [&] { autodiff(caller, {.called_graphs_grad_info = {{f, half}}}); };
  expect_error<ValueError>(
      "autodiff: the gradient graph given for 'f_subgraph(0)' gives no gradient for input 1, "
      "which this call needs",
      with_half);
  half.expected_inputs.pop_back();
  expect_error<ValueError>(
      "autodiff: 'f_grad_subgraph(2)' has 2 inputs, but its GradGraphInfo lists 1", with_half);
}

}  // namespace
}  // namespace abele::test
