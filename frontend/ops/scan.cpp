// A scan is a `repeat` with a fixed count. Each trip takes one row of each input, calls the graph
// of the user's function, and puts its outputs into rows of tensors that the loop carries.

#include <limits>
#include <utility>

#include "abele/ops/control_flow.h"
#include "frontend/lifting.h"
#include "frontend/ops/call_builder.h"

namespace abele {
namespace {

using detail::Blame;
using detail::describe;
using detail::OpBuilder;
using detail::row_of;

/// The size of the first axis, which all of `xs` must share.
std::int64_t length_of(const Blame& blame, const std::vector<Tensor>& xs) {
  if (xs.empty()) blame.fail<ValueError>("xs has no tensor to give the number of steps");
  for (const Tensor& x : xs) {
    if (x.rank() == 0)
      blame.fail<ValueError>("xs needs a first axis, got {0}", describe(row_of(x).type));
    if (x.shape().front() != xs.front().shape().front()) {
      blame.fail<ValueError>("the first axes of xs differ: {0} and {1}",
                             describe(row_of(xs.front()).type), describe(row_of(x).type));
    }
  }
  return xs.front().shape().front();
}

std::vector<Tensor> inputs_like(llvm::ArrayRef<Tensor> likes, const std::string& name,
                                Location where) {
  std::vector<Tensor> inputs;
  for (const Tensor& like : likes) {
    inputs.push_back(graph_input(like.shape(), like.dtype(),
                                 {.name = name, .meta_shape = like.meta_shape()}, where));
  }
  return inputs;
}

/// A graph from the carry, a row of each of `xs` and what `fn` captures, to the carry and the ys.
Graph trace_step(const Blame& blame, const ScanFunction& fn, const std::vector<Tensor>& carry,
                 const std::vector<Tensor>& xs) {
  std::vector<detail::InputSpec> parameters;
  parameters.reserve(carry.size() + xs.size());
  for (const Tensor& like : carry) parameters.push_back({like.spec(), {.name = "carry"}});
  for (const Tensor& x : xs) {
    parameters.push_back({{row_of(x).type.getShape().drop_front(), x.dtype()}, {.name = "x"}});
  }
  return detail::trace_loop_body(
      blame, "scan_step", parameters, [&](llvm::ArrayRef<Tensor> inputs) {
        ScanResult result = fn(inputs.take_front(carry.size()), inputs.take_back(xs.size()));
        detail::check_carry(blame, carry, result.carry);
        llvm::append_range(result.carry, result.ys);
        return result.carry;
      });
}

Tensor take_row(const Tensor& table, const Tensor& index, Location where) {
  OpBuilder b("scan", where);
  const mlir::Value rows = b.use(table);
  // A scan of no steps still has a body, which never runs.
  if (table.shape().front() == 0) {
    return b.finish(b.constant(b.type(ir::shape_of(rows).drop_front(), table.dtype()), 0));
  }
  return b.finish(b.take(rows, b.use(index), 0));
}

Tensor put_row(const Tensor& table, const Tensor& index, const Tensor& row, Location where) {
  if (table.shape().front() == 0) return table;
  OpBuilder b("scan", where);
  const mlir::Value rows = b.use(table);
  const mlir::Value position = b.use(index);
  return b.finish(b.put(rows, position, b.use(row), 0));
}

/// The graph of one trip. Its inputs are the index, the carry, the stacked ys, the xs and the
/// captures, and it gives the first three anew.
Graph build_trip(const Graph& step, const std::vector<Tensor>& carry,
                 const std::vector<TensorSpec>& stacks, const std::vector<Tensor>& xs,
                 DType index_dtype, Location where) {
  return step.ir().create_graph("scan", [&] {
    const Tensor index = graph_input({}, index_dtype, {.name = "index"}, where);
    std::vector<Tensor> arguments = inputs_like(carry, "carry", where);
    std::vector<Tensor> tables;
    tables.reserve(stacks.size());
    for (const TensorSpec& stack : stacks) {
      tables.push_back(graph_input(stack.shape, stack.dtype, {.name = "ys"}, where));
    }
    for (const Tensor& x : inputs_like(xs, "xs", where)) {
      arguments.push_back(take_row(x, index, where));
    }
    const std::vector<Tensor> step_inputs = step.inputs();
    for (const Tensor& like : llvm::drop_begin(step_inputs, arguments.size())) {
      arguments.push_back(graph_input(
          like.shape(), like.dtype(),
          {.name = like.name(), .by_ref = true, .meta_shape = like.meta_shape()}, where));
    }
    std::vector<Tensor> results =
        detail::declared_outputs(ops::call_with_info({step, where}, arguments));
    for (const auto [y, table] : llvm::zip_equal(llvm::drop_begin(results, carry.size()), tables)) {
      y = put_row(table, index, y, where);
    }
    results.insert(results.begin(), Operand(index, where) + Operand(1, where));
    return results;
  });
}

}  // namespace

ScanResult ops::scan(const ScanFunction& fn, const std::vector<Tensor>& carry,
                     const std::vector<Tensor>& xs, Location where) {
  const Blame blame{"scan", where};
  if (!fn) blame.fail<ValueError>("the function is empty");
  const std::int64_t length = length_of(blame, xs);
  const Graph step = trace_step(blame, fn, carry, xs);

  detail::CallBuilder b(blame.function, where);
  const DType index_dtype = length > std::numeric_limits<std::int32_t>::max() ? int64 : int32;
  llvm::SmallVector<mlir::Value> arguments{b.constant(b.type({}, index_dtype), 0)};
  std::vector<std::optional<detail::Index>> tensors(1);
  const auto pass = [&](const std::vector<Tensor>& given) {
    for (const Tensor& tensor : given) {
      arguments.push_back(b.use(tensor));
      tensors.emplace_back(b.local(tensor).handle().index());
    }
  };
  pass(carry);
  std::vector<TensorSpec> stacks;
  const std::vector<Tensor> outputs = step.outputs();
  for (const std::int64_t y : llvm::drop_begin(row_of(step).declared_outputs, carry.size())) {
    TensorSpec& stack = stacks.emplace_back(outputs[y].spec());
    stack.shape.insert(stack.shape.begin(), length);
    arguments.push_back(b.constant(b.type(stack.shape, stack.dtype), 0));
    tensors.emplace_back();
  }
  pass(xs);
  pass(b.state().wrap_all<Tensor>(llvm::to_vector(llvm::make_first_range(row_of(step).captures))));

  const detail::Binding trip{build_trip(step, carry, stacks, xs, index_dtype, where), arguments,
                             tensors};
  b.require_callable(trip.callee);
  detail::refuse_shared_writes(b, trip);
  auto op =
      ir::RepeatOp::create(b, b.carried_types(trip.callee), trip.row().op.getSymName(), length,
                           arguments, trip.row().declared_outputs, trip.by_reference());
  const llvm::ArrayRef results = b.state().sites[b.finish_site(op, {}, trip)].outputs;
  return {.carry = b.state().wrap_all<Tensor>(results.slice(1, carry.size())),
          .ys = b.state().wrap_all<Tensor>(results.take_back(stacks.size()))};
}

}  // namespace abele
