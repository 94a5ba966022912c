// Inlines the graphs that are small or called from one place, so that fusion sees across them.
//
// A graph is measured after its own calls are inlined. Each call therefore grows into a bounded
// number of ops, however deeply graphs nest.

#include "ir/out_of_line.h"
#include "passes/graph/dataflow.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

/// The most working ops in a small graph. Lower, and a dense layer or an optimizer's update stops
/// fusing with its neighbours; higher, and compile time grows with the number of equal layers.
constexpr int64_t kMaxWorkingOps = 40;

/// The same with free ops counted, since those too would double at each level of nesting.
constexpr int64_t kMaxOps = 5 * kMaxWorkingOps;

bool is_small(ir::GraphOp graph) {
  int64_t ops = 0;
  int64_t working_ops = 0;
  graph.getBlock().walk([&](mlir::Operation* op) {
    ++ops;
    if (!only_names_data(op) && !op->hasTrait<mlir::OpTrait::IsTerminator>()) ++working_ops;
  });
  return ops <= kMaxOps && working_ops <= kMaxWorkingOps;
}

void inline_graphs(mlir::ModuleOp module) {
  erase_dead_graphs(module);
  const CallSites call_sites = find_call_sites(module);

  // Callees come first, so a graph's call sites have not been copied when its turn comes.
  for (ir::GraphOp graph : ir::callees_first(programs_of(module), mlir::SymbolTable(module))) {
    if (graph->hasAttr(ir::kOutOfLineAttr)) continue;
    const llvm::SmallVector<ir::CallOp> calls = call_sites.lookup(graph.getSymNameAttr());
    if (calls.empty() || (calls.size() > 1 && !is_small(graph))) continue;
    for (ir::CallOp call : llvm::drop_end(calls)) {
      mlir::OwningOpRef<ir::GraphOp> copy = graph.clone();
      replace_with_body(call, copy->getBlock());
    }
    replace_with_body(calls.back(), graph.getBlock());
    graph.erase();
  }
}

struct InlinePass : mlir::PassWrapper<InlinePass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InlinePass)

  llvm::StringRef getArgument() const override { return "abele-inline"; }
  llvm::StringRef getDescription() const override {
    return "Inline the graphs that are small or called once";
  }
  void runOnOperation() override { inline_graphs(getOperation()); }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_inline_pass() { return std::make_unique<InlinePass>(); }

}  // namespace abele::passes
