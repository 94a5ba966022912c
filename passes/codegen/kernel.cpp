#include "passes/codegen/kernel.h"

namespace abele::passes::codegen {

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
    if (plan.operand_level(op) != Level::element) continue;
    auto elementwise = mlir::dyn_cast<ir::ElementwiseOpInterface>(op);
    cost += elementwise ? elementwise.getCost() : 1;
  }
  return cost;
}

}  // namespace abele::passes::codegen
