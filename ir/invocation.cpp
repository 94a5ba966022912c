#include "ir/invocation.h"

#include "llvm/ADT/Sequence.h"

namespace abele::ir {
namespace {

using Numbers = llvm::SmallVector<int64_t>;

template <typename Op>
Invocation with_all_operands(Op op, const Numbers& outputs) {
  // The plain getter would create an attribute for the default, and so write to the context.
  mlir::DenseI64ArrayAttr listed = op.getByReferenceAttr();
  auto by_reference = listed ? listed.asArrayRef() : llvm::ArrayRef<int64_t>();
  return {op, callee_of(op), 0, op->getNumOperands(), by_reference, outputs};
}

}  // namespace

llvm::SmallVector<Invocation, 2> invocations_of(mlir::Operation* op) {
  if (auto call = mlir::dyn_cast<CallOp>(op)) {
    return {with_all_operands(call, llvm::to_vector(llvm::seq<int64_t>(call.getNumResults())))};
  }
  if (auto repeat = mlir::dyn_cast<RepeatOp>(op)) {
    Invocation trip = with_all_operands(repeat, Numbers(repeat.getCarried()));
    if (repeat.getCount() == 0) trip.by_reference = {};
    return {trip};
  }
  if (auto loop = mlir::dyn_cast<WhileOp>(op)) {
    return {with_all_operands(loop, Numbers(loop.getCarried()))};
  }
  auto branch = mlir::dyn_cast<ConditionalOp>(op);
  if (!branch) return {};
  unsigned then_count = branch.getThenInputs().size();
  unsigned else_count = branch.getElseInputs().size();
  return {Invocation{op, branch.getThenCalleeAttr().getAttr(), 1, then_count,
                     branch.getThenByReference(), Numbers(branch.getThenOutputs())},
          Invocation{op, branch.getElseCalleeAttr().getAttr(), 1 + then_count, else_count,
                     branch.getElseByReference(), Numbers(branch.getElseOutputs())}};
}

}  // namespace abele::ir
