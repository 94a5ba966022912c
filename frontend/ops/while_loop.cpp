// Loops whose length is known only when they run. Each is a `while` over a graph that calls the
// user's and then decides whether to go on.

#include "abele/ops/control_flow.h"
#include "abele/ops/shape.h"
#include "frontend/ops/call_builder.h"

namespace abele {
namespace {

using detail::Binding;
using detail::CallBuilder;
using detail::Index;
using detail::row_of;

/// Appends to the current graph an input for each of the body's, by reference where the body or
/// `cond` takes it so.
std::vector<Tensor> inputs_like(const Graph& body, const Graph& cond, Location where) {
  std::vector<Tensor> inputs;
  for (const auto [position, like] : llvm::enumerate(body.inputs())) {
    const bool by_ref = row_of(body).by_reference.contains(position) ||
                        row_of(cond).by_reference.contains(position);
    inputs.push_back(graph_input(
        like.shape(), like.dtype(),
        {.name = like.name(), .by_ref = by_ref, .meta_shape = like.meta_shape()}, where));
  }
  return inputs;
}

/// Calls `graph` on as many of `inputs` as it takes.
std::vector<Tensor> call_on(const Graph& graph, llvm::ArrayRef<Tensor> inputs, Location where) {
  return detail::declared_outputs(
      ops::call_with_info({graph, where}, inputs.take_front(row_of(graph).inputs.size())));
}

/// Appends the `while`, whose own carried values start as `controls`, and gives the body's results.
std::vector<Tensor> finish_loop(CallBuilder& b, const Graph& trip,
                                llvm::ArrayRef<mlir::Value> controls, const Binding& body) {
  b.require_callable(trip);
  const Binding loop{.callee = trip};
  llvm::SmallVector<mlir::Value> arguments(controls);
  llvm::append_range(arguments, body.arguments);
  auto op = ir::WhileOp::create(b, b.carried_types(trip), loop.row().op.getSymName(), arguments,
                                loop.row().declared_outputs, loop.by_reference());
  b.commit();
  std::vector<Index> leading;
  for (const mlir::Value control : controls) {
    leading.push_back(b.state().tensor_of(b.graph().handle().index(), control));
  }
  const Index site = b.finish_site(op, std::move(leading), body);
  return b.state().wrap_all<Tensor>(
      llvm::ArrayRef(b.state().sites[site].outputs).drop_front(controls.size()));
}

void require_test_of(const CallBuilder& b, const Graph& cond, const Graph& body) {
  b.require_callable(cond);
  const std::vector<Tensor> tested = cond.inputs();
  const std::vector<Tensor> inputs = body.inputs();
  if (tested.size() > inputs.size()) {
    b.fail<ValueError>("'{0}' takes {1} inputs, but '{2}' only {3}", cond.name(), tested.size(),
                       body.name(), inputs.size());
  }
  for (const auto [position, input] : llvm::enumerate(tested)) {
    const mlir::Type type = row_of(input).type;
    const mlir::Type given = row_of(inputs[position]).type;
    if (type == given) continue;
    b.mismatch(
        type, given,
        llvm::formatv("input {0} is {1} in '{2}', but {3} in '{4}'", position,
                      detail::describe(type), cond.name(), detail::describe(given), body.name()));
  }
  detail::GraphRow& row = row_of(cond);
  if (row.declared_outputs.size() != 1) {
    b.fail<ValueError>("'{0}' must have one output, but has {1}", cond.name(),
                       row.declared_outputs.size());
  }
  b.require_condition(llvm::formatv("the output of '{0}'", cond.name()).str(),
                      row.with_signature().getResultTypes()[row.declared_outputs.front()]);
}

}  // namespace

std::vector<Tensor> ops::repeat(const Located<Graph>& graph, const Tensor& repeat_count,
                                const CallInputs& inputs) {
  const Location where = graph.where;
  CallBuilder b("repeat", where);
  const ir::Term given = b.use(repeat_count, detail::Accepts::integers);
  if (ir::count_of(given) != 1) {
    b.fail<ValueError>("the count must have one element, got {0}", detail::describe(given));
  }
  const Binding body = b.bind(graph.value, inputs);
  b.require_loop_body(graph.value);

  const Graph trip = b.graph().ir().create_graph("repeat", [&] {
    graph_input({}, bool_, {.name = "go_on"}, where);
    const Tensor trips = graph_input({}, repeat_count.dtype(), {.name = "trips"}, where);
    std::vector<Tensor> results =
        call_on(graph.value, inputs_like(graph.value, graph.value, where), where);
    const Tensor left = Operand(trips, where) - Operand(1, where);
    results.insert(results.begin(), {Operand(left, where) > Operand(0, where), left});
    return results;
  });
  // A copy, because the count may be a variable, whose value has no tensor of its own.
  const ir::Term count = b.make<ir::CopyOp>(b.reshape(given, {}));
  return finish_loop(b, trip, {b.compare(ir::Comparison::gt, count, 0.0), count}, body);
}

std::vector<Tensor> ops::while_loop(const Located<Graph>& cond_graph, const Graph& body_graph,
                                    const CallInputs& inputs) {
  const Graph& cond = cond_graph.value;
  const Location where = cond_graph.where;
  CallBuilder b("while_loop", where);
  const Binding body = b.bind(body_graph, inputs);
  b.require_loop_body(body_graph);
  require_test_of(b, cond, body_graph);

  const Graph trip = b.graph().ir().create_graph("while_loop", [&] {
    graph_input({}, bool_, {.name = "go_on"}, where);
    std::vector<Tensor> next = inputs_like(body_graph, cond, where);
    std::vector<Tensor> results = call_on(body_graph, next, where);
    llvm::copy(results, next.begin());
    const Tensor go_on = call_on(cond, next, where).front();
    results.insert(results.begin(), reshape(go_on, {}, where));
    return results;
  });
  // Checked before the first test is recorded, so that a refusal leaves nothing.
  b.require_callable(trip);

  Binding test = body;
  test.callee = cond;
  test.arguments.resize(test.row().inputs.size());
  test.tensors.resize(test.row().inputs.size());
  ir::GraphOp callee = test.row().with_signature();
  auto first = ir::CallOp::create(b, callee.getResultTypes(), callee.getSymName(), test.arguments,
                                  test.by_reference());
  b.finish_site(first, {}, test);
  const mlir::Value go_on = b.reshape(first.getResult(test.row().declared_outputs.front()), {});
  return finish_loop(b, trip, go_on, body);
}

}  // namespace abele
