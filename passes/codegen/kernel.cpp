#include "passes/codegen/kernel.h"

#include "passes/fusion/source.h"

namespace abele::passes::codegen {

int cost_of(mlir::Operation* member) {
  constexpr int kLaneByLane = 16;
  if (auto elementwise = mlir::dyn_cast<ir::ElementwiseOpInterface>(member))
    return elementwise.getCost();
  return mlir::isa<ir::GatherOp, ir::ScatterOp>(member) ? kLaneByLane : 1;
}

mlir::OpOperand* Kernel::yield_of(mlir::Value value) {
  for (mlir::OpOperand& use : value.getUses()) {
    if (mlir::isa<ir::YieldOp>(use.getOwner())) return &use;
  }
  return nullptr;
}

Pointer Kernel::memory_of(mlir::Value value) const {
  return plan.contains(value) ? output(*yield_of(value)) : input(root_of(value));
}

Matrix Kernel::matrix_of(mlir::Value operand, Index batch) const {
  // The fuser has copied any operand for which this would fail.
  const auto [root, starts, row_stride] = *matrices_of(operand);
  Index offset = starts.offset();
  for (const auto [period, size, stride] : starts.digits()) {
    offset = offset + batch / period % size * stride;
  }
  return {input(root).read_as(ir::element_of(operand)) + offset, row_stride};
}

llvm::SmallVector<mlir::OpOperand*> Kernel::outputs(Level level) const {
  llvm::SmallVector<mlir::OpOperand*> found;
  for (mlir::OpOperand& yielded : body().getTerminator()->getOpOperands()) {
    if (plan.level_of(yielded.get()) == level) found.push_back(&yielded);
  }
  return found;
}

int64_t Kernel::cost_per_vector() const {
  // A buffer large enough to matter comes from beyond the first-level cache.
  constexpr int64_t kTransferCost = 4;
  int64_t cost = kTransferCost * (fusion->getNumOperands() + fusion->getNumResults());
  for (mlir::Operation* op : plan.members) {
    if (plan.operand_level(op) == Level::element) cost += cost_of(op);
  }
  return cost;
}

}  // namespace abele::passes::codegen
