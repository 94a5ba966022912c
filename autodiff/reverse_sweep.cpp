#include "autodiff/reverse_sweep.h"

#include <iterator>

#include "autodiff/rules.h"
#include "ir/builder.h"

namespace abele::autodiff {
namespace {

/// Holds the gradient gathered so far for each value. One that has none costs no op.
class Sweep {
 public:
  explicit Sweep(ir::GraphOp graph) : b_(graph.getLoc(), graph.getReturn()) {}

  void accumulate(mlir::Value value, mlir::Value gradient) {
    if (!gradient || !ir::is_float(ir::element_of(value))) return;
    gradient = b_.convert(gradient, ir::element_of(value));
    mlir::Value& sum = gradients_[value];
    sum = sum ? b_.term(sum) + b_.term(gradient) : gradient;
  }

  mlir::Value gradient_or_zeros(mlir::Value value) {
    const mlir::Value gradient = gradients_.lookup(value);
    return gradient ? gradient : b_.constant_like(value, 0);
  }

  void pass_through(mlir::Operation* op) {
    const Gradients of_results = llvm::map_to_vector<2>(
        op->getResults(), [&](mlir::Value result) { return gradients_.lookup(result); });
    if (llvm::all_of(of_results, std::logical_not())) return;
    b_.setLoc(op->getLoc());
    if (const std::optional<Gradients> of_operands = apply_rule(b_, op, of_results)) {
      for (const auto [operand, gradient] : llvm::zip(op->getOperands(), *of_operands)) {
        accumulate(operand, gradient);
      }
    } else {
      pass_through_definition(mlir::cast<ir::CompositeOpInterface>(op), of_results);
    }
  }

  void pass_through(ir::CallOp call, const GradientGraph& gradient) {
    b_.setLoc(call.getLoc());
    const auto value_for = [&](const Argument& argument) -> mlir::Value {
      if (argument.kind == Argument::Kind::input) return call.getOperand(argument.position);
      const mlir::Value result = call.getResult(argument.position);
      return argument.kind == Argument::Kind::output ? result : gradient_or_zeros(result);
    };
    ir::GraphOp callee = gradient.graph;
    auto backward = ir::CallOp::create(b_, callee.getResultTypes(), callee.getSymName(),
                                       llvm::map_to_vector(gradient.arguments, value_for));
    // A given graph may return the gradient of one input twice.
    llvm::DenseSet<unsigned> served;
    for (const auto [input, result] : llvm::zip(gradient.required, backward.getResults())) {
      if (served.insert(input).second) accumulate(call.getOperand(input), result);
    }
  }

 private:
  /// The definition is built in the backward pass, so it is recomputed and never saved.
  void pass_through_definition(ir::CompositeOpInterface op, const Gradients& of_results) {
    const mlir::Block::iterator end = b_.getInsertionPoint();
    const mlir::Block::iterator before = std::prev(end);
    const llvm::SmallVector<mlir::Value> results = op.decompose(b_);
    const auto definition =
        llvm::to_vector(llvm::make_pointer_range(llvm::make_range(std::next(before), end)));
    for (const auto [result, gradient] : llvm::zip_equal(results, of_results)) {
      accumulate(result, gradient);
    }
    for (mlir::Operation* part : llvm::reverse(definition)) pass_through(part);
  }

  ir::Builder b_;
  llvm::DenseMap<mlir::Value, mlir::Value> gradients_;
};

}  // namespace

Backward sweep_in_reverse(ir::GraphOp graph, const Request& request, const Activity& activity,
                          llvm::function_ref<const GradientGraph&(ir::CallOp)> gradient_of) {
  mlir::Block& block = graph.getBlock();
  const auto forward_ops = llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));

  Backward backward;
  Sweep sweep(graph);
  for (const unsigned position : request.provided) {
    const mlir::Value output = graph.getReturn().getOperand(position);
    backward.seeds.push_back(block.addArgument(output.getType(), output.getLoc()));
    sweep.accumulate(output, backward.seeds.back());
  }
  for (mlir::Operation* op : llvm::reverse(forward_ops)) {
    if (!activity.is_active(op)) continue;
    if (auto call = mlir::dyn_cast<ir::CallOp>(op)) {
      sweep.pass_through(call, gradient_of(call));
    } else {
      sweep.pass_through(op);
    }
  }
  for (const unsigned position : request.required) {
    backward.gradients.push_back(sweep.gradient_or_zeros(block.getArgument(position)));
  }
  backward.start = forward_ops.empty() ? &block.front() : forward_ops.back()->getNextNode();
  return backward;
}

}  // namespace abele::autodiff
