#include "passes/graph/dataflow.h"

#include "mlir/Transforms/RegionUtils.h"

namespace abele::passes {

llvm::SmallVector<mlir::Value> inputs_of(mlir::Operation* op) {
  llvm::SmallVector<mlir::Value> inputs(op->getOperands());
  if (!op->hasTrait<mlir::OpTrait::IsIsolatedFromAbove>()) {
    mlir::visitUsedValuesDefinedAbove(op->getRegions(),
                                      [&](mlir::OpOperand* use) { inputs.push_back(use->get()); });
  }
  return inputs;
}

llvm::MutableArrayRef<mlir::Region> control_regions(mlir::Operation* op) {
  if (mlir::isa<ir::LoopOp, ir::IfOp>(op)) return op->getRegions();
  return {};
}

bool only_names_data(mlir::Operation* op) {
  return mlir::isa<ir::ConstantOp, ir::IotaOp, ir::ReadOp, ir::RearrangeOpInterface>(op);
}

llvm::SmallVector<ir::GraphOp> programs_of(mlir::ModuleOp module) {
  llvm::SmallVector<ir::GraphOp> programs;
  for (auto graph : module.getOps<ir::GraphOp>()) {
    if (graph.getProgram()) programs.push_back(graph);
  }
  return programs;
}

CallSites find_call_sites(mlir::ModuleOp module) {
  CallSites call_sites;
  module.walk([&](ir::CallOp call) { call_sites[ir::callee_of(call)].push_back(call); });
  return call_sites;
}

std::optional<unsigned> updated_input(ir::GraphOp graph, unsigned result) {
  auto input = graph.getResultAttrOfType<mlir::IntegerAttr>(result, ir::kUpdatesAttr);
  if (!input) return std::nullopt;
  return input.getValue().getZExtValue();
}

bool erase_dead_ops(mlir::Block& block) {
  bool erased = false;
  for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (mlir::isOpTriviallyDead(&op)) {
      op.erase();
      erased = true;
    } else {
      for (mlir::Region& region : control_regions(&op)) erased |= erase_dead_ops(region.front());
    }
  }
  return erased;
}

void erase_dead_graphs(mlir::ModuleOp module) {
  llvm::DenseSet<mlir::Operation*> reached;
  reached.insert_range(ir::callees_first(programs_of(module), mlir::SymbolTable(module)));
  for (auto graph : llvm::make_early_inc_range(module.getOps<ir::GraphOp>())) {
    if (!reached.contains(graph)) graph.erase();
  }
}

void replace_with_body(mlir::Operation* op, mlir::Block& body) {
  mlir::IRRewriter rewriter(op);
  mlir::Operation* terminator = body.getTerminator();
  rewriter.inlineBlockBefore(&body, op, op->getOperands().take_front(body.getNumArguments()));
  rewriter.replaceOp(op, terminator->getOperands());
  rewriter.eraseOp(terminator);
}

void replace_with_narrower(mlir::Operation* op, mlir::Operation* narrow,
                           const llvm::BitVector& dropped) {
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), narrow->getRegions())) to.takeBody(from);
  for (unsigned kept = 0; mlir::OpResult result : op->getResults()) {
    if (!dropped[result.getResultNumber()]) result.replaceAllUsesWith(narrow->getResult(kept++));
  }
  op->erase();
}

}  // namespace abele::passes
