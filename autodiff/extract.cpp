#include "autodiff/extract.h"

#include <algorithm>

#include "ir/builder.h"
#include "mlir/IR/IRMapping.h"

namespace abele::autodiff {
namespace {

/// Ops that compute nothing, and so are cheaper to rebuild than to save.
bool is_free(mlir::Operation* op) {
  return mlir::isa<ir::ConstantOp, ir::IotaOp, ir::ReadOp, ir::RearrangeOpInterface>(op);
}

/// What the gradients depend on. Both lists are in the order of the block.
struct Slice {
  llvm::SmallVector<mlir::Operation*> ops;
  llvm::SmallVector<mlir::Value> forward_values;
};

Slice slice_of(ir::GraphOp graph, const Backward& backward) {
  llvm::DenseSet<mlir::Value> needed(llvm::from_range, backward.gradients);
  const auto is_needed = [&](mlir::Value value) { return needed.contains(value); };
  Slice slice;
  const auto demand = [&](mlir::ValueRange values) {
    llvm::copy_if(llvm::reverse(values), std::back_inserter(slice.forward_values), is_needed);
  };

  bool in_backward = true;
  for (mlir::Operation& op : llvm::reverse(graph.getBlock())) {
    if (!in_backward && !is_free(&op)) {
      demand(op.getResults());
    } else if (llvm::any_of(op.getResults(), is_needed)) {
      slice.ops.push_back(&op);
      needed.insert_range(op.getOperands());
    }
    if (&op == backward.start) in_backward = false;
  }
  demand(graph.getBlock().getArguments().drop_back(backward.seeds.size()));
  std::ranges::reverse(slice.ops);
  std::ranges::reverse(slice.forward_values);
  return slice;
}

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

ir::GraphOp copy_out(const Slice& slice, const Backward& backward, mlir::Location location) {
  ir::Builder b(location, location.getContext());
  auto graph = ir::GraphOp::create(b, "gradient");
  mlir::Block& block = graph.getBlock();
  mlir::IRMapping copies;
  for (const mlir::Value input :
       llvm::concat<const mlir::Value>(backward.seeds, slice.forward_values)) {
    copies.map(input, block.addArgument(input.getType(), input.getLoc()));
  }
  b.setInsertionPointToStart(&block);
  for (mlir::Operation* op : slice.ops) b.clone(*op, copies);
  graph.getReturn()->setOperands(llvm::map_to_vector(
      backward.gradients, [&](mlir::Value gradient) { return copies.lookup(gradient); }));
  graph.setType(b.getFunctionType(block.getArgumentTypes(), graph.getReturn().getOperandTypes()));
  return graph;
}

}  // namespace

GradientGraph extract(const Request& request, const ir::FunctionalGraph& forward,
                      const Backward& backward, ir::WriteAnalysis& writes, Editor& editor) {
  const Slice slice = slice_of(forward.graph.get(), backward);
  GradientGraph gradient{.forward = request.graph,
                         .graph = copy_out(slice, backward, request.graph->getLoc()),
                         .required = request.required};
  for (const unsigned output : request.provided) {
    gradient.arguments.push_back({Argument::Kind::output_gradient, output});
  }
  Supplier supplier(request.graph, forward, writes);
  for (const mlir::Value value : slice.forward_values) {
    gradient.arguments.push_back(supplier.supply(value));
  }
  editor.append_saved_values(request.graph, supplier.saved());
  editor.adopt(gradient);
  return gradient;
}

}  // namespace abele::autodiff
