#include "autodiff/outline.h"

#include "ir/builder.h"
#include "llvm/ADT/Sequence.h"
#include "mlir/IR/IRMapping.h"

namespace abele::autodiff {
namespace {

using Values = llvm::SmallVector<mlir::Value>;

class Outliner {
 public:
  Outliner(mlir::Location location, const Liveness& liveness,
           llvm::function_ref<void(ir::GraphOp)> adopt_part)
      : liveness_(liveness),
        adopt_part_(adopt_part),
        b_(location, location.getContext()),
        graph_(ir::GraphOp::create(b_, "gradient")) {}

  ir::GraphOp run(mlir::Block& block, mlir::ValueRange inputs, mlir::ValueRange outputs) {
    for (const mlir::Value input : inputs) add_input(input);
    b_.setInsertionPoint(graph_.getReturn());
    for (mlir::Operation& op : block) {
      if (liveness_.is_live(&op)) copy(&op);
    }
    graph_.getReturn()->setOperands(copies_of(outputs));
    graph_.setType(b_.getFunctionType(graph_.getBlock().getArgumentTypes(),
                                      graph_.getReturn().getOperandTypes()));
    return graph_;
  }

 private:
  /// A region as a graph, and the values of this one that it takes after its own arguments.
  struct Part {
    llvm::StringRef name;
    Values captures;
  };

  void add_input(mlir::Value value) {
    copies_.map(value, graph_.getBlock().addArgument(value.getType(), value.getLoc()));
  }

  /// A value from outside the block becomes one more input.
  Values copies_of(mlir::ValueRange values) {
    return llvm::map_to_vector(values, [&](mlir::Value value) {
      if (!copies_.contains(value)) add_input(captures_.emplace_back(value));
      return copies_.lookup(value);
    });
  }

  /// Those of `values` that stand in the places of the live results of `op`.
  Values live_among(mlir::ValueRange values, mlir::Operation* op) const {
    Values live;
    for (const auto [value, result] : llvm::zip(values, op->getResults())) {
      if (liveness_.is_live(result)) live.push_back(value);
    }
    return live;
  }

  Part outline_region(mlir::Region& region) {
    mlir::Operation* op = region.getParentOp();
    mlir::Block& block = region.front();
    Outliner inner(op->getLoc(), liveness_, adopt_part_);
    ir::GraphOp graph = inner.run(block, live_among(block.getArguments(), op),
                                  live_among(block.getTerminator()->getOperands(), op));
    adopt_part_(graph);
    return {graph.getSymName(), copies_of(inner.captures_)};
  }

  void copy(mlir::Operation* op) {
    b_.setLoc(op->getLoc());
    if (op->getNumRegions() > 0) {
      const Values results = live_among(op->getResults(), op);
      copies_.map(results, copy_control(op, mlir::ValueRange(results).getTypes())->getResults());
      return;
    }
    const Values operands = copies_of(op->getOperands());
    if (auto print = mlir::dyn_cast<ir::PrintGradientOp>(op)) {
      // It has done its printing, which a second derivative must not repeat.
      copies_.map(print.getResult(), operands.front());
    } else if (auto call = mlir::dyn_cast<ir::CallOp>(b_.clone(*op, copies_))) {
      call.setPure(false);
    }
  }

  mlir::Operation* copy_control(mlir::Operation* op, mlir::TypeRange types) {
    const auto outputs = llvm::to_vector(llvm::seq(static_cast<int64_t>(types.size())));
    const llvm::ArrayRef<int64_t> by_value;
    const Part first = outline_region(op->getRegion(0));
    if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) {
      Values inputs = copies_of(live_among(loop.getInitial(), op));
      inputs.append(first.captures);
      if (loop.getGuarded()) {
        return ir::WhileOp::create(b_, types, first.name, inputs, outputs, by_value);
      }
      return ir::RepeatOp::create(b_, types, first.name, loop.getCount(), inputs, outputs,
                                  by_value);
    }
    const Part second = outline_region(op->getRegion(1));
    return ir::ConditionalOp::create(b_, types, copies_of(op->getOperands()).front(), first.name,
                                     second.name, first.captures, second.captures, outputs, outputs,
                                     by_value, by_value);
  }

  const Liveness& liveness_;
  llvm::function_ref<void(ir::GraphOp)> adopt_part_;
  ir::Builder b_;
  ir::GraphOp graph_;
  mlir::IRMapping copies_;
  Values captures_;
};

}  // namespace

ir::GraphOp outline(mlir::Block& block, mlir::ValueRange inputs, mlir::ValueRange outputs,
                    const Liveness& liveness, llvm::function_ref<void(ir::GraphOp)> adopt_part) {
  return Outliner(block.getParentOp()->getLoc(), liveness, adopt_part).run(block, inputs, outputs);
}

}  // namespace abele::autodiff
