// A graph whose code is loaded must stay a graph, and its calls must stay on their side of the
// loads. So they count as effects.

#include "ir/out_of_line.h"
#include "passes/graph/dataflow.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

void keep_loaded_graphs(mlir::ModuleOp module) {
  const mlir::SymbolTable symbols(module);
  llvm::DenseSet<mlir::StringAttr> ordered;
  module.walk([&](ir::CodeLoadOp load) {
    if (auto graph = symbols.lookup<ir::GraphOp>(load.getGraph())) {
      graph->setAttr(ir::kOutOfLineAttr, mlir::UnitAttr::get(module.getContext()));
      ordered.insert(graph.getSymNameAttr());
    }
  });
  if (ordered.empty()) return;
  for (ir::GraphOp graph : ir::callees_first(programs_of(module), symbols)) {
    graph.walk([&](ir::CallOp call) {
      if (!ordered.contains(ir::callee_of(call))) return;
      call.setPure(false);
      ordered.insert(graph.getSymNameAttr());
    });
  }
}

struct KeepLoadedGraphsPass
    : mlir::PassWrapper<KeepLoadedGraphsPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeepLoadedGraphsPass)

  llvm::StringRef getArgument() const override { return "abele-keep-loaded-graphs"; }
  llvm::StringRef getDescription() const override {
    return "Keep the graphs whose code is loaded out of line, and their calls in order";
  }
  void runOnOperation() override { keep_loaded_graphs(getOperation()); }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_keep_loaded_graphs_pass() {
  return std::make_unique<KeepLoadedGraphsPass>();
}

}  // namespace abele::passes
