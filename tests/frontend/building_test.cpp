// Names, types and errors: all that is settled before a program runs.

#include <thread>

#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Tensor zeros(const Shape& shape, DType dtype = float32) { return ops::init(shape, dtype); }
Tensor doubled(const Tensor& x) { return x * 2; }

TEST_F(Building, NamesFollowScopesAndNeverClash) {
  EXPECT_EQ(variable(1.0).name(), "t");
  EXPECT_EQ(variable(1.0).name(), "t__t0");
  EXPECT_EQ(variable(1.0, {.name = "t__t1"}).name(), "t__t1");
  EXPECT_EQ(variable(1.0).name(), "t__t2");
  {
    const auto outer = name_scope("block");
    const auto inner = name_scope("{0} \"é\"");
    EXPECT_EQ(variable(1.0, {.name = "w"}).name(), "block/{0} \"é\"/w");
  }
  EXPECT_EQ(constant(1.0, {.name = "w"}).id(), "w");
}

TEST_F(Building, SubgraphsAreNumberedAndPrefixTheirIds) {
  EXPECT_EQ(ir.create_empty_graph().name(), "graph_subgraph(0)");
  const Graph graph = ir.create_graph("layer", [] { graph_input({2}, float32, {.name = "x"}); });
  const Tensor x = graph.inputs().at(0);
  EXPECT_EQ(x.name(), "x");
  EXPECT_EQ(x.id(), "layer_subgraph(1)/x");
  EXPECT_TRUE(graph.get_tensor("x").same_as(x));
  EXPECT_TRUE(graph.get_tensor(x.id()).same_as(x));
  EXPECT_THROW(ir.main_graph().get_tensor(x.id()), ValueError);
}

TEST_F(Building, StreamsHaveUniqueNamesAndAreListedOnceUsed) {
  const auto named = h2d_stream({1}, float32, "h2d_stream_1");
  const auto unnamed = h2d_stream({1}, float32);
  EXPECT_NE(unnamed.name(), named.name());
  expect_error<ValueError>("d2h_stream: a stream is named 'h2d_stream_1' already",
                           [] { d2h_stream({1}, float32, "h2d_stream_1"); });
  ops::host_load(unnamed);
  EXPECT_THAT(ir.get_all_h2d_streams(), ElementsAre(unnamed));
  EXPECT_TRUE(ir.get_all_d2h_streams().empty());
}

TEST_F(Building, ProgramsShareOnlyTheirVariables) {
  const Tensor w = variable(1.0);
  const Tensor x = zeros({});
  const Graph test = ir.add_program("test");
  const auto inside = test.enter();
  EXPECT_TRUE(test.variables().at(0).same_as(w));
  EXPECT_EQ(test.tensors().size(), 1);
  expect_error<ValueError>(
      "add: tensor 't__t0' belongs to graph 'main', not to the current graph 'test'",
      [&] { return w + x; });
  expect_error<ValueError>("add_program: a program is named 'main' already",
                           [&] { ir.add_program("main"); });
}

TEST_F(Building, HostDataIsNarrowedUnlessToldOtherwise) {
  EXPECT_EQ(variable(1).dtype(), int32);
  EXPECT_EQ(variable(1.0).dtype(), float32);
  EXPECT_EQ(constant(true).dtype(), bool_);
  EXPECT_EQ(constant(1, {.downcast = false}).dtype(), int64);
  EXPECT_EQ(constant(1, {.dtype = uint64}).dtype(), uint64);
  EXPECT_EQ(variable(1.0, {.downcast = false}).dtype(), float64);
}

TEST_F(Building, OnlyUniformConstantsEnterTheIr) {
  constant(floats({2}, {0.5, 0.5}));
  EXPECT_THAT(ir.str(), Not(HasSubstr("abele.variable")));
  constant(floats({2}, {0.0, -0.0}), {.name = "zeros"});
  EXPECT_THAT(ir.str(), HasSubstr("abele.variable constant @zeros"));
}

TEST_F(Building, ErrorsGiveTheUsersLine) {
  const Tensor x = zeros({8, 64});
  const Tensor w = zeros({32, 10});
  const auto line = [](int number) { return " (" __FILE__ ":" + std::to_string(number) + ")"; };
  const auto product = std::pair([&] { return ops::matmul(x, w); }, __LINE__);
  const auto sum = std::pair([&] { return x + w; }, __LINE__);
  const std::string operands = ": lhs float32[8,64], rhs float32[32,10]";
  EXPECT_THAT(product.first, ThrowsMessage<ValueError>("matmul: inner sizes differ" + operands +
                                                       line(product.second)));
  EXPECT_THAT(sum.first, ThrowsMessage<ValueError>("add: shapes do not broadcast" + operands +
                                                   line(sum.second)));
}

TEST_F(Building, NumbersMustSuitTheTensor) {
  const Tensor bytes = variable(1, {.dtype = uint8});
  const Tensor real = variable(1.0);
  expect_error<TypeError>("mul: 0.5 is fractional, but the tensor is uint8; cast the tensor first",
                          [&] { return bytes * 0.5; });
  expect_error<ValueError>("add: 256 does not fit in uint8", [&] { return bytes + 256.0; });
  expect_error<ValueError>("add: 1e+39 does not fit in float32", [&] { return real + 1e39; });
  expect_error<TypeError>("add: dtypes differ: lhs uint8[], rhs float32[]; cast one of them",
                          [&] { return bytes + real; });
  EXPECT_THROW(bytes + -1, ValueError);
  EXPECT_EQ((bytes * 2.0).dtype(), uint8);
}

TEST_F(Building, BadArgumentsLeaveNoTrace) {
  const Tensor x = variable(floats({2, 1}, {1, 2}));
  const Tensor labels = variable(ints({3}, {0, 1, 0}));
  expect_error<ValueError>("add_: cannot write float32[2,2] in place to float32[2,1]",
                           [&] { x += floats({2}, {1, 2}); });
  expect_error<TypeError>("exp: expected a floating-point tensor, got int32[3]",
                          [&] { ops::exp(labels); });
  expect_error<ValueError>("sum: axis 2 is out of range for float32[2,1]",
                           [&] { ops::sum(x, {.axis = 2}); });
  expect_error<ValueError>("transpose: axes [1,-1] name axis 1 of float32[2,1] twice",
                           [&] { x.transpose(Axes{1, -1}); });
  expect_error<ValueError>("reshape: float32[2,1] has 2 elements, which do not fill shape [3,-1]",
                           [&] { x.reshape({3, -1}); });
  expect_error<ValueError>("broadcast_to: t is float32[2,1], which does not broadcast to [2]",
                           [&] { ops::broadcast_to(x, {2}); });
  expect_error<ValueError>(
      "nll_loss: the labels are int32[3], but must have the shape of float32[2,1] less its last "
      "axis",
      [&] { ops::nll_loss(x, labels); });
  const Tensor step = variable(0.0);
  expect_error<ValueError>("adam_updater: weight_decay needs weight", [&] {
    ops::var_updates::adam_updater(
        x, x, {.time_step = step, .weight_decay = 0.1, .beta1 = 0.9, .beta2 = 0.99});
  });
}

TEST_F(Building, SizesAreLimited) {
  const Tensor tall = zeros({1 << 30, 1});
  const Tensor wide = zeros({1, 1 << 30});
  const std::string too_large =
      ": float32[1073741824,1073741824] is too large: the limit is 281474976710656 bytes";
  expect_error<ValueError>("add" + too_large, [&] { return tall + wide; });
  expect_error<ValueError>("matmul" + too_large, [&] { ops::matmul(tall, wide); });
  expect_error<ValueError>("init: rank 33 is above the limit of 32", [] { zeros(Shape(33, 1)); });
  expect_error<ValueError>("init: shape [-1] has a negative size", [] { zeros({-1}); });
  EXPECT_THROW(zeros({0, 1LL << 40, 1LL << 40}), ValueError);
}

TEST_F(Building, TheCurrentGraphIsPerThreadAndSurvivesErrors) {
  std::thread([] { EXPECT_THROW(constant(1), RuntimeError); }).join();
  const Tensor outer = zeros({});
  EXPECT_THROW(ir.create_graph([&] { return doubled(outer); }), ValueError);
  EXPECT_THROW(ir.create_graph([] { return variable(1); }), ValueError);
  EXPECT_THROW(GraphScope(Ir().main_graph()), RuntimeError);
  EXPECT_EQ(get_current_graph(), ir.main_graph());
}

TEST_F(Building, CallsCheckTheirArguments) {
  const Tensor x = zeros({2});
  const Tensor whole = zeros({2}, int32);
  const Graph f = ir.create_graph("f", doubled, x);
  const InputsDict again{{f.inputs()[0], x}};
  const std::string input = "call: input 0 ('t') of 'f_subgraph(0)' is ";
  expect_error<ValueError>(input + "missing", [&] { ops::call(f); });
  expect_error<ValueError>(input + "given twice", [&] { ops::call(f, x, again); });
  expect_error<ValueError>(input + "float32[2], got float32[]", [&] { ops::call(f, 1); });
  expect_error<TypeError>(input + "float32[2], got int32[2]", [&] { ops::call(f, whole); });
  expect_error<ValueError>("call: too many inputs: 'f_subgraph(0)' takes 1, got 2",
                           [&] { ops::call(f, x, x); });
  expect_error<ValueError>("call: expected 2 outputs, but 'f_subgraph(0)' has 1",
                           [&] { ops::call<2>(f, x); });
  expect_error<ValueError>("call: 'main' is a program, which only a Session can run",
                           [&] { ops::call(ir.main_graph()); });
  expect_error<ValueError>("repeat: the count -1 is negative", [&] { ops::repeat(f, -1, x); });

  const Graph total = ir.create_graph("sum", [](const Tensor& t) { return ops::sum(t); }, x);
  expect_error<ValueError>(
      "repeat: output 0 of 'sum_subgraph(1)' is float32[], but it feeds input 0, which is "
      "float32[2]",
      [&] { ops::repeat(total, 2, x); });
}

TEST_F(Building, ACalledGraphGainsNoInputAndCannotRecurse) {
  const Graph inner = ir.create_empty_graph("inner");
  const Graph outer = ir.create_graph("outer", [&] { ops::call(inner); });
  EXPECT_THAT(outer.called_graphs(), ElementsAre(inner));
  const auto inside = inner.enter();
  expect_error<ValueError>(
      "graph_input: 'inner_subgraph(0)' has been called, and those calls would lack the input",
      [] { graph_input({}, float32); });
  expect_error<ValueError>(
      "call: calling 'outer_subgraph(1)' from 'inner_subgraph(0)' would be recursive",
      [&] { ops::call(outer); });
  EXPECT_THROW(ops::call(inner), ValueError);
}

TEST_F(Building, NestingIsLimitedAtEitherEnd) {
  const Graph leaf = ir.create_empty_graph();
  Graph top = leaf;
  for (int depth = 0; depth < 64; ++depth) top = ir.create_graph([&] { ops::call(top); });
  const auto too_deep = ThrowsMessage<ValueError>(HasSubstr("more than 64 deep"));
  EXPECT_THAT([&] { ops::call(top); }, too_deep);
  const auto inside = leaf.enter();
  EXPECT_THAT([&] { ops::call(ir.create_empty_graph()); }, too_deep);
}

TEST_F(Building, CallSitesTranslateTensorsAndPositions) {
  const Tensor x = zeros({});
  const Tensor y = zeros({});
  const Graph f = ir.create_graph([](const Tensor& a, const Tensor& b) { return a * b; }, x, y);
  const CallSiteInfo call = ops::call_with_info(f, x, InputsDict{{f.inputs()[1], y}});
  const CallSiteInfo loop = ops::repeat_with_info(f, 2, x, y);
  transforms::autodiff(f);
  EXPECT_TRUE(call.graph_to_parent(f.inputs()[1]).same_as(y));
  EXPECT_TRUE(call.graph_to_parent(f.outputs()[0]).same_as(call.parent_output(0)));
  EXPECT_TRUE(call.parent_to_graph(y).same_as(f.inputs()[1]));
  EXPECT_THROW(call.graph_to_parent(x), ValueError);
  EXPECT_THROW(call.parent_input(2), IndexError);
  {
    const auto inside = f.enter();
    graph_output(f.inputs()[0] + 1);
  }
  EXPECT_EQ(call.graph_to_parent_output_index(1), 1);
  EXPECT_THROW(loop.graph_to_parent_output_index(1), IndexError);
}

}  // namespace
}  // namespace abele::test
