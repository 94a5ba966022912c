#include "autodiff/reverse_sweep.h"

#include <iterator>
#include <utility>

#include "autodiff/gradient_sums.h"
#include "autodiff/recomputer.h"
#include "autodiff/refuse.h"
#include "autodiff/rules.h"
#include "autodiff/trip_stacks.h"
#include "llvm/ADT/SetVector.h"

namespace abele::autodiff {
namespace {

using Values = llvm::SmallVector<mlir::Value>;
using Ops = llvm::SmallVector<mlir::Operation*>;

/// What the sweeps of a graph and of the regions in it share.
struct Context {
  Activity activity;
  Recomputer recomputer;
  ir::WriteAnalysis& writes;
  GradientSource gradient_of;
  /// The first error. The sweep goes on without the op that caused it.
  absl::Status status;
};

/// Whether the rule of `op` does no arithmetic with forward values, so that its gradient may be of
/// a wider type than they are.
bool only_moves_data(mlir::Operation* op) {
  if (auto scatter = mlir::dyn_cast<ir::ScatterOp>(op)) return !scatter.getKind();
  if (auto collective = mlir::dyn_cast<ir::CollectiveOp>(op)) return !collective.getReduction();
  return mlir::isa<ir::CopyOp, ir::ConvertOp, ir::PrintGradientOp, ir::SurrogateOp, ir::OwnRowOp,
                   ir::SelectOp, ir::InsertOp, ir::GatherOp, ir::RearrangeOpInterface>(op);
}

/// Builds the backward pass of one block.
class Sweep {
 public:
  Sweep(Context& context, mlir::Location location, mlir::Block* block, mlir::Block::iterator end)
      : context_(context), b_(location, block, end), sums_(b_) {}

  GradientSums& sums() { return sums_; }

  /// For ops of the forward graph, whose values can be saved, though not those inside them.
  void pass_through_original(mlir::Operation* op) {
    if (!context_.activity.is_active(op)) return;
    auto call = mlir::dyn_cast<ir::CallOp>(op);
    if (op->getNumRegions() > 0 || (call && context_.activity.passes_through_update(call))) {
      mlir::IRMapping copies;
      pass_through_copy(op, copies, op->getResults(), gradients_of(op->getResults()));
    } else {
      pass_through(op);
    }
  }

  /// Recomputes `ops`, and sends back through them the gradients that `values` have.
  void pass_through_copy(llvm::ArrayRef<mlir::Operation*> ops, mlir::IRMapping& copies,
                         mlir::ValueRange values, const Gradients& gradients) {
    const Ops made = ops_made_by([&] {
      for (mlir::Operation* op : ops) context_.recomputer.copy(b_, op, copies);
    });
    for (const auto [value, gradient] : llvm::zip_equal(values, gradients)) {
      if (!gradient) continue;
      context_.activity.provide(copies.lookupOrDefault(value));
      sums_.add(copies.lookupOrDefault(value), gradient);
    }
    for (mlir::Operation* op : llvm::reverse(made)) {
      if (context_.activity.is_active(op)) pass_through(op);
    }
  }

 private:
  /// The sweep of a new, empty block.
  Sweep(const Sweep& outer, mlir::Block* block)
      : Sweep(outer.context_, outer.b_.getLoc(), block, block->end()) {}

  Ops ops_made_by(llvm::function_ref<void()> build) {
    const mlir::Block::iterator end = b_.getInsertionPoint();
    const mlir::Block::iterator begin = b_.getBlock()->begin();
    mlir::Operation* before = end == begin ? nullptr : &*std::prev(end);
    build();
    const auto first =
        before != nullptr ? std::next(before->getIterator()) : b_.getBlock()->begin();
    return llvm::to_vector(llvm::make_pointer_range(llvm::make_range(first, end)));
  }

  /// Null for those that have none or are not active.
  Gradients gradients_of(mlir::ValueRange values) const {
    return llvm::map_to_vector<2>(values, [&](mlir::Value value) {
      return context_.activity.is_active(value) ? sums_.find(value) : mlir::Value();
    });
  }

  void pass_through(mlir::Operation* op) {
    b_.setLoc(op->getLoc());
    if (auto call = mlir::dyn_cast<ir::CallOp>(op)) {
      pass_through_call(call);
    } else if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) {
      pass_through_loop(loop);
    } else if (auto branch = mlir::dyn_cast<ir::IfOp>(op)) {
      pass_through_if(branch);
    } else if (auto custom = mlir::dyn_cast<ir::CustomCallOp>(op)) {
      context_.status.Update(refuse(op, "the gradient passes through the custom_call '" +
                                            custom.getKernel().str() +
                                            "'; wrap it in custom_gradient, or detach its inputs"));
    } else {
      pass_through_rule(op);
    }
  }

  void pass_through_rule(mlir::Operation* op) {
    const Gradients of_results = llvm::map_to_vector<2>(op->getResults(), [&](mlir::Value result) {
      if (!sums_.find(result)) return mlir::Value();
      return sums_.read(result,
                        only_moves_data(op) ? gradient_element(result) : ir::element_of(result));
    });
    if (llvm::all_of(of_results, std::logical_not())) return;
    if (const std::optional<Gradients> of_operands = apply_rule(b_, op, of_results)) {
      for (const auto [operand, gradient] : llvm::zip(op->getOperands(), *of_operands)) {
        sums_.add(operand, gradient);
      }
    } else {
      pass_through_definition(mlir::cast<ir::CompositeOpInterface>(op), of_results);
    }
  }

  /// The definition is built in the backward pass, so it is recomputed and never saved.
  void pass_through_definition(ir::CompositeOpInterface op, const Gradients& of_results) {
    Values results;
    const Ops definition = ops_made_by([&] { results = op.decompose(b_); });
    for (const auto [result, gradient] : llvm::zip_equal(results, of_results)) {
      sums_.add(result, gradient);
    }
    for (mlir::Operation* part : llvm::reverse(definition)) pass_through_rule(part);
  }

  void pass_through_call(ir::CallOp call) {
    const absl::StatusOr<GradientGraph> gradient =
        context_.gradient_of(call, context_.activity.request_of(call));
    context_.status.Update(gradient.status());
    if (!gradient.ok()) return;
    const auto value_for = [&](const Argument& argument) -> mlir::Value {
      if (argument.kind == Argument::Kind::input) return call.getOperand(argument.position);
      const mlir::Value result = call.getResult(argument.position);
      return argument.kind == Argument::Kind::output ? result : sums_.read(result);
    };
    const auto types = llvm::map_to_vector(
        gradient->required, [&](unsigned input) { return call.getOperand(input).getType(); });
    ir::GraphOp callee = gradient->graph;
    const Values arguments = llvm::map_to_vector(gradient->arguments, value_for);
    auto backward = ir::CallOp::create(b_, types, callee.getSymName(), arguments);
    backward.setPure(!context_.writes.has_effects(callee));
    // A given graph may return the gradient of one input twice.
    llvm::DenseSet<unsigned> served;
    for (const auto [input, result] : llvm::zip(gradient->required, backward.getResults())) {
      if (served.insert(input).second) sums_.add(call.getOperand(input), result);
    }
  }

  /// The active values from outside `op` that its regions use.
  Values active_captures(mlir::Operation* op) const {
    llvm::SetVector<mlir::Value> captures;
    op->walk([&](mlir::Operation* nested) {
      if (nested == op) return;
      for (mlir::Value operand : nested->getOperands()) {
        const bool is_inside = op->isAncestor(operand.getParentBlock()->getParentOp());
        if (!is_inside && context_.activity.is_active(operand)) captures.insert(operand);
      }
    });
    return llvm::to_vector(captures);
  }

  void pass_through_region(mlir::Block& block, mlir::IRMapping& copies,
                           const Gradients& of_yielded) {
    pass_through_copy(llvm::to_vector(llvm::make_pointer_range(block.without_terminator())), copies,
                      block.getTerminator()->getOperands(), of_yielded);
  }

  /// Each branch recomputes its forward branch, and adds to the sums of the values that it used.
  void pass_through_if(ir::IfOp op) {
    const Values captures = active_captures(op);
    const auto types = llvm::map_to_vector(captures, [&](mlir::Value value) -> mlir::Type {
      return ir::type_of(value).clone(accumulator_element(value));
    });
    auto backward = ir::IfOp::create(b_, types, op.getCondition());
    for (const auto [branch, forward] : llvm::zip_equal(backward->getRegions(), op->getRegions())) {
      Sweep inner(*this, &branch.emplaceBlock());
      for (const mlir::Value value : captures) inner.sums_.reset(value, sums_.find(value));
      mlir::IRMapping copies;
      inner.pass_through_region(forward.front(), copies, gradients_of(op.getResults()));
      Values sums;
      for (const auto [value, sum] : llvm::zip_equal(captures, backward.getResults())) {
        sums.push_back(inner.sums_.read(value, ir::element_of(sum)));
      }
      ir::YieldOp::create(inner.b_, sums);
    }
    for (const auto [value, sum] : llvm::zip_equal(captures, backward.getResults())) {
      sums_.reset(value, sum);
    }
  }

  /// The reverse loop carries the gradients of the active carried values, the sums for the
  /// invariants, and the number of the trip that it recomputes.
  void pass_through_loop(ir::LoopOp loop) {
    if (loop.getGuarded()) {
      context_.status.Update(
          refuse(loop,
                 "the gradient passes through a loop with a run-time count, which cannot "
                 "be differentiated; use repeat or scan with a fixed count"));
      return;
    }
    const int64_t count = loop.getCountAttr().getInt();
    const TripStacks stacks = stack_trips(b_, loop, context_.recomputer);
    const Values invariants = active_captures(loop);
    llvm::SmallVector<unsigned> slots;
    Values initial;
    for (const mlir::BlockArgument carried : loop.getBody()->getArguments()) {
      if (!context_.activity.is_active(carried)) continue;
      slots.push_back(carried.getArgNumber());
      initial.push_back(sums_.read(loop.getResult(slots.back()), gradient_element(carried)));
    }
    for (const mlir::Value value : invariants) {
      initial.push_back(sums_.read(value, accumulator_element(value)));
    }
    initial.push_back(trip_number(b_, loop, count - 1));

    auto reverse = ir::LoopOp::create(b_, count, initial);
    Sweep(*this, reverse.getBody()).reverse_trip(loop, stacks, slots, invariants);
    const mlir::ValueRange results = reverse.getResults();
    for (const auto [value, sum] : llvm::zip(invariants, results.drop_front(slots.size()))) {
      sums_.reset(value, sum);
    }
    for (const auto [slot, gradient] : llvm::zip(slots, results)) {
      sums_.add(loop.getOperand(slot), gradient);
    }
  }

  void reverse_trip(ir::LoopOp loop, const TripStacks& stacks, llvm::ArrayRef<unsigned> slots,
                    mlir::ValueRange invariants) {
    const mlir::ValueRange arguments = b_.getBlock()->getArguments();
    const ir::Term trip = b_.term(arguments.back());
    mlir::Block& body = *loop.getBody();
    Values carried;
    for (const mlir::Value original : body.getArguments()) {
      carried.push_back(b_.take(stacks.lookup(original), trip, 0));
      context_.activity.substitute(carried.back(), original);
    }
    llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> parts;
    for (const auto& [original, stack] : llvm::drop_begin(stacks, carried.size())) {
      parts.emplace_back(original, b_.take(stack, trip, 0));
    }
    Gradients of_yielded(carried.size());
    for (const auto [slot, gradient] : llvm::zip(slots, arguments)) of_yielded[slot] = gradient;
    for (const auto [value, sum] : llvm::zip(invariants, arguments.drop_front(slots.size()))) {
      sums_.reset(value, sum);
    }

    mlir::IRMapping copies;
    copies.map(body.getArguments(), carried);
    pass_through_region(body, copies, of_yielded);
    // Only now, since the gradient had to pass through the gathers.
    for (const auto& [original, part] : parts) copies.lookup(original).replaceAllUsesWith(part);
    Values next;
    for (const unsigned slot : slots) {
      next.push_back(sums_.read(carried[slot], gradient_element(carried[slot])));
    }
    for (const mlir::Value value : invariants) next.push_back(sums_.find(value));
    next.push_back(trip - 1.0);
    ir::YieldOp::create(b_, next);
  }

  Context& context_;
  ir::Builder b_;
  GradientSums sums_;
};

}  // namespace

absl::StatusOr<Backward> sweep_in_reverse(ir::GraphOp graph, const Request& request,
                                          ForwardValues forward_values, Dependences& dependences,
                                          ir::WriteAnalysis& writes, GradientSource gradient_of) {
  mlir::Block& block = graph.getBlock();
  const Ops forward_ops = llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
  Context context{.activity = Activity(graph, request, dependences),
                  .recomputer = Recomputer(dependences, writes),
                  .writes = writes,
                  .gradient_of = gradient_of};
  Sweep sweep(context, graph.getLoc(), &block, graph.getReturn()->getIterator());

  Backward backward;
  Values outputs;
  for (const unsigned position : request.provided) {
    const mlir::Value output = outputs.emplace_back(graph.getReturn().getOperand(position));
    backward.seeds.push_back(block.addArgument(output.getType(), output.getLoc()));
  }
  if (forward_values == ForwardValues::recomputed) {
    mlir::IRMapping copies;
    sweep.pass_through_copy(forward_ops, copies, outputs,
                            Gradients(llvm::ArrayRef(backward.seeds)));
  } else {
    for (const auto [output, seed] : llvm::zip_equal(outputs, backward.seeds)) {
      sweep.sums().add(output, seed);
    }
    for (mlir::Operation* op : llvm::reverse(forward_ops)) sweep.pass_through_original(op);
  }
  if (!context.status.ok()) return context.status;
  for (const unsigned position : request.required) {
    backward.gradients.push_back(sweep.sums().read(block.getArgument(position)));
  }
  context.recomputer.finish();
  backward.start = forward_ops.empty() ? &block.front() : forward_ops.back()->getNextNode();
  return backward;
}

}  // namespace abele::autodiff
