// Rules for `if`. None moves work out of a branch, where it might be wasted or report a fault.

#include "llvm/ADT/BitVector.h"
#include "passes/graph/dataflow.h"
#include "passes/graph/rules.h"

namespace abele::passes {
namespace {

bool take_known_branch(ir::IfOp op) {
  const std::optional<bool> truth = known_truth(op.getCondition());
  if (!truth) return false;
  replace_with_body(op, (*truth ? op.getThenRegion() : op.getElseRegion()).front());
  return true;
}

/// Uses an outer value in place of a result for which both branches yield it.
bool forward_common_values(ir::IfOp op) {
  bool changed = false;
  for (auto [result, on_true, on_false] :
       llvm::zip_equal(op.getResults(), yield_of(op.getThenRegion()).getValues(),
                       yield_of(op.getElseRegion()).getValues())) {
    if (on_true != on_false || result.use_empty()) continue;
    result.replaceAllUsesWith(on_true);
    changed = true;
  }
  return changed;
}

bool drop_unused_results(ir::IfOp op) {
  llvm::BitVector unused;
  for (const mlir::Value result : op.getResults()) unused.push_back(result.use_empty());
  if (unused.none()) return false;

  for (mlir::Region& branch : op->getRegions()) yield_of(branch)->eraseOperands(unused);
  mlir::OpBuilder builder(op);
  auto narrow = ir::IfOp::create(builder, op.getLoc(),
                                 yield_of(op.getThenRegion()).getOperandTypes(), op.getCondition());
  replace_with_narrower(op, narrow, unused);
  return true;
}

}  // namespace

bool simplify_branch(ir::IfOp op) {
  return take_known_branch(op) || forward_common_values(op) || drop_unused_results(op);
}

}  // namespace abele::passes
