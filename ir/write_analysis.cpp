#include "ir/contents.h"
#include "ir/functionalise.h"
#include "ir/invocation.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace abele::ir {

// Follows uses instead of remembering values, because growing a call replaces its results.
bool WriteAnalysis::is_written(mlir::Value value) {
  llvm::SmallSetVector<mlir::Value, 8> aliases;
  aliases.insert_range(storages_under(value));
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (mlir::OpOperand& use : aliases[next].getUses()) {
      if (writes_to(use)) return true;
      if (is_view(use.getOwner())) aliases.insert(use.getOwner()->getResult(0));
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
  llvm::SmallVector<unsigned> operands;
  for (const Invocation& invocation : invocations_of(call)) {
    for (int64_t input : invocation.by_reference) {
      if (may_write(invocation.callee, input)) operands.push_back(invocation.first_input + input);
    }
  }
  return operands;
}

bool WriteAnalysis::has_effects(GraphOp graph) {
  analyse(graph);
  return effectful_.contains(graph);
}

bool WriteAnalysis::may_write(mlir::StringAttr callee, int64_t input) {
  auto graph = symbols_.lookup<GraphOp>(callee);
  analyse(graph);
  return written_inputs_.contains(graph.getArgument(input));
}

bool WriteAnalysis::writes_to(mlir::OpOperand& use) {
  mlir::Operation* user = use.getOwner();
  if (auto assign = mlir::dyn_cast<AssignOp>(user)) return &use == &assign.getTargetMutable();
  return llvm::any_of(invocations_of(user), [&](const Invocation& invocation) {
    int64_t input = int64_t{use.getOperandNumber()} - invocation.first_input;
    return llvm::is_contained(invocation.by_reference, input) &&
           may_write(invocation.callee, input);
  });
}

// Callees come first, so the questions asked here never lead back to this loop.
void WriteAnalysis::analyse(GraphOp graph) {
  if (analysed_.contains(graph)) return;
  auto is_effectful = [&](mlir::StringAttr callee) {
    return effectful_.contains(symbols_.lookup(callee));
  };
  for (GraphOp reached : callees_first(graph, symbols_)) {
    if (!analysed_.insert(reached).second) continue;
    for (mlir::BlockArgument input : reached.getArguments()) {
      if (is_written(input)) written_inputs_.insert(input);
    }
    for (mlir::Operation& op : reached.getBlock()) {
      if (is_effect(&op) || llvm::any_of(callees_of(&op), is_effectful)) effectful_.insert(reached);
    }
  }
}

}  // namespace abele::ir
