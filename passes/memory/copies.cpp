#include "passes/memory/copies.h"

#include "passes/fusion/in_place.h"
#include "passes/graph/dataflow.h"

namespace abele::passes {
namespace {

void copy_before(mlir::Operation* op, mlir::OpOperand& use) {
  mlir::OpBuilder builder(op);
  use.set(ir::CopyOp::create(builder, use.getOwner()->getLoc(), use.get()));
}

/// The values that leave a block move all at once, and one's destination may be another's source,
/// as in a swap. So all go to temporaries before any goes to its destination.
void copy_block_results(mlir::Block& block) {
  llvm::SmallVector<mlir::Operation*> exits(block.getOps<ir::WriteOp>());
  for (mlir::Operation* write : exits) write->moveBefore(block.getTerminator());
  exits.push_back(block.getTerminator());

  for (int stage = 0; stage < 2; ++stage) {
    for (mlir::Operation* exit : exits) {
      for (mlir::OpOperand& use : exit->getOpOperands()) copy_before(exits.front(), use);
    }
  }
}

}  // namespace

mlir::OpOperand* tied_operand(mlir::OpResult result, const mlir::SymbolTable& symbols) {
  mlir::Operation* op = result.getOwner();
  if (mlir::isa<ir::LoopOp>(op)) return &op->getOpOperand(result.getResultNumber());
  if (auto fusion = mlir::dyn_cast<ir::FusionOp>(op)) {
    const auto input = result.getResultNumber() == 0 ? destination_of(fusion) : std::nullopt;
    return input ? &op->getOpOperand(*input) : nullptr;
  }
  if (!mlir::isa<ir::CallOp>(op)) return nullptr;
  auto callee = symbols.lookup<ir::GraphOp>(ir::callee_of(op));
  const auto input = updated_input(callee, result.getResultNumber());
  return input ? &op->getOpOperand(*input) : nullptr;
}

void insert_copies(ir::GraphOp graph, const mlir::SymbolTable& symbols) {
  graph.walk([&](mlir::Operation* op) {
    for (const mlir::OpResult result : op->getResults()) {
      if (mlir::OpOperand* tied = tied_operand(result, symbols)) copy_before(op, *tied);
    }
    for (mlir::Region& region : control_regions(op)) copy_block_results(region.front());
  });
  copy_block_results(graph.getBlock());
}

}  // namespace abele::passes
