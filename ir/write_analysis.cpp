#include "ir/functionalise.h"
#include "llvm/ADT/STLExtras.h"

namespace abele::ir {
namespace {

/// The inputs that `op` passes by reference to a graph that really runs.
llvm::ArrayRef<int64_t> passed_by_reference(mlir::Operation* op) {
  if (auto call = mlir::dyn_cast<CallOp>(op)) return call.getByReference();
  auto repeat = mlir::dyn_cast<RepeatOp>(op);
  return repeat && repeat.getCount() > 0 ? repeat.getByReference() : llvm::ArrayRef<int64_t>();
}

}  // namespace

// Follows uses instead of remembering values, because growing a call replaces its results.
bool WriteAnalysis::is_written(mlir::Value value) {
  while (auto view = value.getDefiningOp<ViewOp>()) value = view.getSource();
  llvm::SmallVector<mlir::Value> aliases{value};
  while (!aliases.empty()) {
    for (mlir::OpOperand& use : aliases.pop_back_val().getUses()) {
      if (writes_to(use)) return true;
      if (auto view = mlir::dyn_cast<ViewOp>(use.getOwner())) aliases.push_back(view);
    }
  }
  return false;
}

llvm::SmallVector<unsigned> WriteAnalysis::written_inputs(GraphOp graph) {
  analyse(graph);
  llvm::SmallVector<unsigned> inputs;
  for (mlir::BlockArgument input : graph.getArguments()) {
    if (written_inputs_.contains(input)) inputs.push_back(input.getArgNumber());
  }
  return inputs;
}

llvm::SmallVector<unsigned> WriteAnalysis::copied_back(mlir::Operation* call) {
  llvm::SmallVector<unsigned> inputs;
  for (int64_t input : passed_by_reference(call)) {
    if (writes_to(call->getOpOperand(input))) inputs.push_back(input);
  }
  return inputs;
}

bool WriteAnalysis::uses_streams(GraphOp graph) {
  analyse(graph);
  return stream_users_.contains(graph);
}

bool WriteAnalysis::writes_to(mlir::OpOperand& use) {
  mlir::Operation* user = use.getOwner();
  if (auto assign = mlir::dyn_cast<AssignOp>(user)) return &use == &assign.getTargetMutable();
  if (!llvm::is_contained(passed_by_reference(user), use.getOperandNumber())) return false;
  auto callee = symbols_.lookup<GraphOp>(callee_of(user));
  analyse(callee);
  return written_inputs_.contains(callee.getArgument(use.getOperandNumber()));
}

// Callees come first, so the questions asked here never lead back to this loop.
void WriteAnalysis::analyse(GraphOp graph) {
  if (analysed_.contains(graph)) return;
  for (GraphOp reached : callees_first(graph, symbols_)) {
    if (!analysed_.insert(reached).second) continue;
    for (mlir::BlockArgument input : reached.getArguments()) {
      if (is_written(input)) written_inputs_.insert(input);
    }
    for (mlir::Operation& op : reached.getBlock()) {
      mlir::StringAttr callee = callee_of(&op);
      if (callee ? stream_users_.contains(symbols_.lookup(callee))
                 : mlir::isa<HostLoadOp, HostStoreOp>(op)) {
        stream_users_.insert(reached);
      }
    }
  }
}

}  // namespace abele::ir
