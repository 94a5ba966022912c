#include "autodiff/recomputer.h"

#include "ir/invocation.h"
#include "ir/purpose.h"
#include "llvm/ADT/SetVector.h"

namespace abele::autodiff {
namespace {

using Values = llvm::SmallVector<mlir::Value>;

Values copies_of(mlir::ValueRange values, const mlir::IRMapping& copies) {
  return llvm::map_to_vector(values,
                             [&](mlir::Value value) { return copies.lookupOrDefault(value); });
}

/// The groupings of the collectives that `op` may reach.
llvm::SmallSetVector<llvm::ArrayRef<int64_t>, 2> groupings_in(ir::IfOp op,
                                                              const mlir::SymbolTable& symbols) {
  llvm::SmallSetVector<llvm::ArrayRef<int64_t>, 2> groupings;
  const auto collect = [&](ir::CollectiveOp collective) {
    if (collective.getGroupSize() > 1) groupings.insert(collective.getGroups());
  };
  llvm::SmallVector<ir::GraphOp> callees;
  op.walk(
      [&](ir::CallOp call) { callees.push_back(symbols.lookup<ir::GraphOp>(call.getCallee())); });
  op.walk(collect);
  for (ir::GraphOp graph : ir::callees_first(callees, symbols)) graph.walk(collect);
  return groupings;
}

/// The backward pass of a branch makes only the collectives that its own gradient needs, and those
/// of two branches could meet by chance. So members first show that they took the same one.
void require_same_branch(ir::Builder& b, llvm::ArrayRef<int64_t> groups, bool is_then) {
  auto barrier = ir::CollectiveOp::create(b, mlir::TypeRange(), ir::CollectiveKind::barrier,
                                          mlir::ValueRange(), groups, nullptr, nullptr);
  barrier->setAttr(ir::kPurposeAttr, b.getStringAttr(llvm::Twine("the gradient of the '") +
                                                     (is_then ? "then" : "else") +
                                                     "' branch of a conditional with collectives"));
}

}  // namespace

void Recomputer::copy(ir::Builder& b, mlir::Operation* op, mlir::IRMapping& copies) {
  // A collective that gives a value is repeated, as every member of its group repeats it.
  if (ir::is_effect(op) && op->getNumResults() == 0) return;
  if (mlir::isa<ir::CopyOp>(op)) {
    copies.map(op->getResults(), copies_of(op->getOperands(), copies));
  } else if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) {
    copy_loop(b, loop, copies);
  } else if (auto branch = mlir::dyn_cast<ir::IfOp>(op)) {
    copy_if(b, branch, copies);
  } else if (auto call = mlir::dyn_cast<ir::CallOp>(op)) {
    copy_call(b, call, copies);
  } else {
    b.clone(*op, copies);
  }
}

Values Recomputer::copy_body(ir::Builder& b, mlir::Block& block, mlir::IRMapping& copies) {
  for (mlir::Operation& op : block.without_terminator()) copy(b, &op, copies);
  return copies_of(block.getTerminator()->getOperands(), copies);
}

void Recomputer::finish() {
  while (!to_inline_.empty()) {
    ir::CallOp call = to_inline_.pop_back_val();
    ir::Builder b(call.getLoc(), call);
    call->replaceAllUsesWith(inline_call(b, call, call.getInputs()));
    call.erase();
  }
}

Values Recomputer::inline_call(ir::Builder& b, ir::CallOp call, mlir::ValueRange inputs) {
  const ir::GraphOp callee = dependences_.callee_of(call);
  mlir::OwningOpRef<ir::GraphOp>& functional = functional_[callee];
  if (!functional) functional = ir::functionalise(callee, writes_).graph;
  mlir::IRMapping copies;
  copies.map(functional->getArguments(), inputs);
  return copy_body(b, functional->getBlock(), copies);
}

void Recomputer::copy_call(ir::Builder& b, ir::CallOp call, mlir::IRMapping& copies) {
  ir::GraphOp callee = dependences_.callee_of(call);
  const bool updates = call.getNumResults() > callee.getNumResults();
  if (dependences_.given_for(callee) || (callee->hasAttr(kRecomputedAttr) && !updates)) {
    auto kept = mlir::cast<ir::CallOp>(b.clone(*call, copies));
    if (updates || !call.getPure()) to_inline_.push_back(kept);
  } else {
    copies.map(call.getResults(), inline_call(b, call, copies_of(call.getInputs(), copies)));
  }
}

void Recomputer::copy_loop(ir::Builder& b, ir::LoopOp loop, mlir::IRMapping& copies) {
  const Values initial = copies_of(loop.getInitial(), copies);
  if (loop.getCount() == 0 && !loop.getGuarded()) {
    copies.map(loop.getResults(), initial);
    return;
  }
  auto twin = ir::LoopOp::create(b, loop.getLoc(), loop.getCountAttr().getInt(), initial);
  twin.setGuarded(loop.getGuarded());
  ir::Builder inside(loop.getLoc(), b.getContext());
  inside.setInsertionPointToStart(twin.getBody());
  copies.map(loop.getBody()->getArguments(), twin.getBody()->getArguments());
  const Values next = copy_body(inside, *loop.getBody(), copies);
  ir::YieldOp::create(inside, next);

  copies.map(loop.getResults(), twin.getResults());
  for (mlir::BlockArgument carried : twin.getBody()->getArguments()) {
    const unsigned slot = carried.getArgNumber();
    if (next[slot] != carried) continue;
    carried.replaceAllUsesWith(initial[slot]);
    copies.map(loop.getResult(slot), initial[slot]);
  }
}

void Recomputer::copy_if(ir::Builder& b, ir::IfOp op, mlir::IRMapping& copies) {
  auto twin = ir::IfOp::create(b, op.getLoc(), op.getResultTypes(),
                               copies.lookupOrDefault<mlir::Value>(op.getCondition()));
  const auto groupings = groupings_in(op, writes_.symbols());
  for (const auto [branch, original] : llvm::zip_equal(twin->getRegions(), op->getRegions())) {
    ir::Builder inside(op.getLoc(), b.getContext());
    inside.createBlock(&branch);
    for (const auto groups : groupings) {
      require_same_branch(inside, groups, /*is_then=*/branch.getRegionNumber() == 0);
    }
    const Values results = copy_body(inside, original.front(), copies);
    ir::YieldOp::create(inside, results);
  }
  copies.map(op.getResults(), twin.getResults());
}

}  // namespace abele::autodiff
