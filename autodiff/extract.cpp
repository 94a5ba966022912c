#include "autodiff/extract.h"

#include "autodiff/liveness.h"
#include "autodiff/outline.h"
#include "ir/builder.h"
#include "ir/out_of_line.h"

namespace abele::autodiff {
namespace {

/// Finds or makes, for functional values, an input or output of the graph as built that holds them.
class Supplier {
 public:
  Supplier(ir::GraphOp graph, const ir::FunctionalGraph& functional, ir::WriteAnalysis& writes)
      : graph_(graph), functional_(functional), writes_(writes) {
    // Written storage will not do: a caller may see it before or after the write.
    const auto values = functional.graph.get().getReturn().getValues();
    for (const auto [position, output] : llvm::enumerate(graph.getReturn().getValues())) {
      if (writes.is_written(output)) continue;
      auto copy = values[position].getDefiningOp<ir::CopyOp>();
      if (copy) outputs_.try_emplace(copy.getInput(), position);
      outputs_.try_emplace(values[position], position);
    }
  }

  Argument supply(mlir::Value value) {
    const ir::Origin& origin = functional_.origins.at(value);
    const bool is_written = writes_.is_written(origin.storage);
    if (auto input = mlir::dyn_cast<mlir::BlockArgument>(origin.storage); input && !is_written) {
      return {Argument::Kind::input, input.getArgNumber()};
    }
    const auto [output, is_new] =
        outputs_.try_emplace(value, graph_.getNumResults() + saved_.size());
    if (is_new) saved_.push_back(is_written ? copy_at(origin) : origin.storage);
    return {Argument::Kind::output, output->second};
  }

  /// The values that are still to be appended to the outputs.
  mlir::ValueRange saved() const { return saved_; }

 private:
  mlir::Value copy_at(const ir::Origin& origin) {
    ir::Builder b(origin.storage.getLoc(), graph_.getContext());
    if (origin.after != nullptr) {
      b.setInsertionPointAfter(origin.after);
    } else {
      b.setInsertionPointToStart(&graph_.getBlock());
    }
    return b.make<ir::CopyOp>(origin.storage);
  }

  ir::GraphOp graph_;
  const ir::FunctionalGraph& functional_;
  ir::WriteAnalysis& writes_;
  llvm::DenseMap<mlir::Value, unsigned> outputs_;
  llvm::SmallVector<mlir::Value> saved_;
};

/// The user may go on to write an output in place, which must then change no other tensor.
void separate_outputs(ir::GraphOp graph) {
  ir::Builder b(graph.getLoc(), graph.getReturn());
  llvm::DenseSet<mlir::Value> taken(llvm::from_range, graph.getArguments());
  for (mlir::OpOperand& output : graph.getReturn()->getOpOperands()) {
    if (!taken.insert(output.get()).second) output.set(b.make<ir::CopyOp>(output.get()));
  }
}

}  // namespace

GradientGraph extract(const Request& request, const ir::FunctionalGraph& forward,
                      const Backward& backward, ir::WriteAnalysis& writes, Editor& editor) {
  const Liveness liveness(forward, backward);
  const llvm::SmallVector<mlir::Value> supplied = liveness.supplied();
  llvm::SmallVector<mlir::Value> inputs(backward.seeds);
  inputs.append(supplied);
  GradientGraph gradient{
      .forward = request.graph,
      .graph = outline(forward.graph.get().getBlock(), inputs, backward.gradients, liveness,
                       [&](ir::GraphOp part) { editor.adopt_part(request.graph, part); }),
      .required = request.required};
  separate_outputs(gradient.graph);
  if (request.graph->hasAttr(kRecomputedAttr)) {
    gradient.graph->setAttr(ir::kOutOfLineAttr, mlir::UnitAttr::get(gradient.graph.getContext()));
  }
  for (const unsigned output : request.provided) {
    gradient.arguments.push_back({Argument::Kind::output_gradient, output});
  }
  Supplier supplier(request.graph, forward, writes);
  for (const mlir::Value value : supplied) {
    gradient.arguments.push_back(supplier.supply(value));
  }
  editor.append_saved_values(request.graph, supplier.saved());
  editor.adopt(gradient);
  return gradient;
}

}  // namespace abele::autodiff
