// Rules for loops. None unrolls more than one trip, so compile time does not depend on the count.

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SetVector.h"
#include "passes/graph/dataflow.h"
#include "passes/graph/rules.h"

namespace abele::passes {
namespace {

bool remove_short_loop(ir::LoopOp loop) {
  const bool is_guarded = loop.getGuarded();
  if (is_guarded ? known_truth(loop.getInitial().front()) != false : loop.getCount() > 1) {
    return false;
  }
  if (!is_guarded && loop.getCount() == 1) {
    replace_with_body(loop, *loop.getBody());
  } else {
    loop.replaceAllUsesWith(loop.getInitial());
    loop.erase();
  }
  return true;
}

/// Uses the initial value in place of each carried value that never changes.
bool forward_unchanged_values(ir::LoopOp loop) {
  bool changed = false;
  for (mlir::BlockArgument carried : loop.getBody()->getArguments()) {
    const unsigned i = carried.getArgNumber();
    const mlir::Value initial = loop.getInitial()[i];
    const mlir::Value next = loop.getYield().getOperand(i);
    if (next != carried && next != initial) continue;
    changed |= !carried.use_empty() || !loop.getResult(i).use_empty();
    carried.replaceAllUsesWith(initial);
    loop.getResult(i).replaceAllUsesWith(initial);
  }
  return changed;
}

/// The carried values on which no effect and no used result depends, on any trip.
llvm::BitVector find_needless_values(ir::LoopOp loop) {
  mlir::Block* body = loop.getBody();
  llvm::SetVector<mlir::Value> needed;
  if (loop.getGuarded()) needed.insert(body->getArgument(0));
  for (const mlir::OpResult result : loop.getResults()) {
    if (!result.use_empty()) needed.insert(body->getArgument(result.getResultNumber()));
  }
  llvm::DenseSet<mlir::Operation*> needed_ops;
  const auto need = [&](mlir::Operation* op) {
    if (needed_ops.insert(op).second) needed.insert_range(inputs_of(op));
  };
  for (mlir::Operation& op : *body) {
    if (!mlir::isMemoryEffectFree(&op)) need(&op);
  }

  llvm::BitVector needless(loop.getNumResults(), true);
  // NOLINTNEXTLINE(modernize-loop-convert): the set grows on the way.
  for (size_t i = 0; i < needed.size(); ++i) {
    mlir::Value value = needed[i];
    if (value.getParentBlock() != body) continue;
    if (auto carried = mlir::dyn_cast<mlir::BlockArgument>(value)) {
      needless.reset(carried.getArgNumber());
      needed.insert(loop.getYield().getOperand(carried.getArgNumber()));
    } else {
      need(value.getDefiningOp());
    }
  }
  return needless;
}

bool drop_needless_values(ir::LoopOp loop) {
  const llvm::BitVector needless = find_needless_values(loop);
  if (needless.none()) return false;

  loop.getYield()->eraseOperands(needless);
  erase_dead_ops(*loop.getBody());
  loop.getBody()->eraseArguments(needless);
  loop->eraseOperands(needless);

  mlir::OpBuilder builder(loop);
  auto narrow = ir::LoopOp::create(builder, loop.getLoc(), static_cast<int64_t>(loop.getCount()),
                                   loop.getInitial());
  narrow.setGuarded(loop.getGuarded());
  replace_with_narrower(loop, narrow, needless);
  return true;
}

/// Whether running `op` needlessly could show, as a fault or as a run that never ends.
bool may_go_wrong(mlir::Operation* op) {
  const auto visit = [](mlir::Operation* inner) {
    auto loop = mlir::dyn_cast<ir::LoopOp>(inner);
    const bool is_risky =
        mlir::isa<ir::CheckIndexOp, ir::CallOp, ir::CustomCallOp, ir::CompositeOpInterface>(
            inner) ||
        (loop && loop.getGuarded());
    return is_risky ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

/// Moves out the work that is the same on every trip. A free op moves only along with a user: on
/// its own it would save nothing, and might have to be stored.
bool hoist_invariant_ops(ir::LoopOp loop) {
  mlir::Block* body = loop.getBody();
  llvm::SetVector<mlir::Operation*> invariant;
  const auto is_invariant = [&](mlir::Value value) {
    return value.getParentBlock() != body || invariant.contains(value.getDefiningOp());
  };
  for (mlir::Operation& op : body->without_terminator()) {
    // A guarded loop may make no trip.
    if (llvm::all_of(inputs_of(&op), is_invariant) && mlir::isMemoryEffectFree(&op) &&
        !(loop.getGuarded() && may_go_wrong(&op))) {
      invariant.insert(&op);
    }
  }

  const auto has_left = [&](mlir::Operation* user) { return !loop->isAncestor(user); };
  mlir::Operation* first = loop;
  for (mlir::Operation* op : llvm::reverse(invariant)) {
    if (only_names_data(op) && llvm::none_of(op->getUsers(), has_left)) continue;
    op->moveBefore(first);
    first = op;
  }
  return first != loop;
}

}  // namespace

bool simplify_loop(ir::LoopOp loop) {
  return remove_short_loop(loop) || forward_unchanged_values(loop) || drop_needless_values(loop) ||
         hoist_invariant_ops(loop);
}

}  // namespace abele::passes
