#include "passes/memory/lifetimes.h"

#include "passes/graph/dataflow.h"

namespace abele::passes {

Lifetimes::Lifetimes(ir::GraphOp graph) {
  define(graph.getArguments(), 0);
  for (mlir::Operation& op : graph.getBlock()) visit(&op);
}

void Lifetimes::visit(mlir::Operation* op) {
  steps_.push_back(op);
  if (auto reshape = mlir::dyn_cast<ir::ReshapeOp>(op)) {
    numbers_.insert({reshape, number_of(reshape.getInput())});
  } else if (auto read = mlir::dyn_cast<ir::ReadOp>(op)) {
    // It yields the value that the run began with, wherever the op stands.
    const auto [first, is_new] = variables_.try_emplace(read.getVariableAttr(), lifetimes_.size());
    if (is_new) define(read.getResult(), 0);
    numbers_[read] = first->second;
  } else if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) {
    visit_loop(loop);
  } else {
    use(op->getOperands(), now());
    define(op->getResults(), now() + 1);
  }
}

void Lifetimes::visit_loop(ir::LoopOp loop) {
  use(loop.getInitial(), now());
  define(loop.getBody()->getArguments(), now() + 1);
  for (mlir::Operation& op : *loop.getBody()) visit(&op);

  const llvm::SmallVector<mlir::Value> inputs = inputs_of(loop);
  use(llvm::ArrayRef(inputs).drop_front(loop.getNumOperands()), now() + 1);
  loop.walk([&](ir::ReadOp read) { use(read.getResult(), now() + 1); });
  define(loop.getResults(), now() + 1);
}

void Lifetimes::define(mlir::ValueRange values, Time time) {
  for (const mlir::Value value : values) {
    numbers_[value] = lifetimes_.size();
    lifetimes_.push_back({value, time, time});
  }
}

void Lifetimes::use(mlir::ValueRange values, Time time) {
  for (const mlir::Value value : values) lifetimes_[number_of(value)].end = time;
}

}  // namespace abele::passes
