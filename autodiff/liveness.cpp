#include "autodiff/liveness.h"

#include <iterator>

namespace abele::autodiff {
namespace {

/// Ops that compute nothing, and so are cheaper to rebuild than to save.
bool is_free(mlir::Operation* op) {
  return mlir::isa_and_nonnull<ir::ConstantOp, ir::IotaOp, ir::ReadOp, ir::RearrangeOpInterface>(
      op);
}

/// Recomputed code has lost its prints, barriers and impure calls, so these are the backward
/// pass's.
bool is_effect(mlir::Operation* op) {
  if (mlir::isa<ir::CollectiveOp>(op)) return op->getNumResults() == 0;
  auto call = mlir::dyn_cast<ir::CallOp>(op);
  return call ? !call.getPure() : mlir::isa<ir::PrintOp>(op);
}

}  // namespace

Liveness::Liveness(const ir::FunctionalGraph& forward, const Backward& backward)
    : forward_(forward) {
  need(backward.gradients);
  for (mlir::Operation* op = backward.start; op != nullptr; op = op->getNextNode()) {
    op->walk([&](mlir::Operation* nested) {
      if (is_effect(nested)) need_op(nested);
    });
  }
  while (!pending_.empty()) follow(pending_.pop_back_val());
}

llvm::SmallVector<mlir::Value> Liveness::supplied() const {
  llvm::SmallVector<mlir::Value> supplied;
  const auto collect = [&](mlir::ValueRange values) {
    llvm::copy_if(values, std::back_inserter(supplied),
                  [&](mlir::Value value) { return is_live(value) && is_supplied(value); });
  };
  mlir::Block& block = forward_.graph.get().getBlock();
  collect(block.getArguments());
  for (mlir::Operation& op : block) collect(op.getResults());
  return supplied;
}

// A forward value with no origin belongs to a view, and is rebuilt too.
bool Liveness::is_supplied(mlir::Value value) const {
  return forward_.origins.contains(value) && !is_free(value.getDefiningOp());
}

void Liveness::need(mlir::ValueRange values) {
  for (const mlir::Value value : values) {
    if (values_.insert(value).second) pending_.push_back(value);
  }
}

void Liveness::need_op(mlir::Operation* op) {
  for (; !mlir::isa<ir::GraphOp>(op) && ops_.insert(op).second; op = op->getParentOp()) {
    auto loop = mlir::dyn_cast<ir::LoopOp>(op);
    if (!loop) {
      need(op->getOperands());
    } else if (loop.getGuarded()) {
      need(loop.getResults().take_front());
    }
  }
}

void Liveness::follow(mlir::Value value) {
  if (is_supplied(value)) return;
  if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(value)) {
    auto loop = mlir::dyn_cast<ir::LoopOp>(argument.getOwner()->getParentOp());
    if (loop) need(loop.getResults().slice(argument.getArgNumber(), 1));
    return;
  }
  mlir::Operation* op = value.getDefiningOp();
  const unsigned slot = mlir::cast<mlir::OpResult>(value).getResultNumber();
  need_op(op);
  if (mlir::isa<ir::LoopOp>(op)) need(op->getOperands().slice(slot, 1));
  for (mlir::Region& region : op->getRegions()) {
    need(region.front().getTerminator()->getOperands().slice(slot, 1));
  }
}

}  // namespace abele::autodiff
