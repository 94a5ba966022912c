// Applies the rules of rules.h, merges equal ops and erases dead ones.
//
// One sweep in program order meets every op after its operands are simple. MLIR's greedy driver
// would revisit a loop after each change inside it, which is quadratic in the size of the body.

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "passes/graph/dataflow.h"
#include "passes/graph/rules.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

/// Merging and erasing can enable more rules. Rounds are limited to keep the time linear; the forms
/// that later passes rely on hold after the first.
constexpr int kMaxRounds = 6;

bool drop_idle_write(ir::WriteOp write) {
  auto read = write.getValue().getDefiningOp<ir::ReadOp>();
  if (!read || read.getVariableAttr() != write.getVariableAttr()) return false;
  write.erase();
  return true;
}

/// No check leads to a constant.
bool drop_idle_require(ir::RequireOp require) {
  if (!constant_in(require.getValue())) return false;
  require.erase();
  return true;
}

/// A replica that is alone in its group keeps what it has.
bool drop_lonely_collective(ir::CollectiveOp op) {
  if (op.getGroupSize() > 1 || (op.getRoutes() && op.combines())) return false;
  ir::Builder b(op.getLoc(), op);
  const bool gets_nothing = op.getRoutes() && op.getRoutesAttr().empty();
  for (auto [input, result] : llvm::zip_equal(op.getInputs(), op.getResults())) {
    result.replaceAllUsesWith(gets_nothing ? b.constant_like(result, 0)
                                           : b.reshape(input, ir::shape_of(result)));
  }
  op.erase();
  return true;
}

/// Attention repeats a mask or a bias by itself, without storing it.
bool drop_broadcast(const mlir::MutableOperandRange& table) {
  if (table.empty()) return false;
  auto broadcast = table[0].get().getDefiningOp<ir::BroadcastOp>();
  if (!broadcast) return false;
  llvm::SmallVector<int64_t> shape(ir::rank_of(broadcast), 1);
  for (const int64_t axis : broadcast.getAxes()) shape[axis] = ir::shape_of(broadcast)[axis];
  if (llvm::equal(shape, ir::shape_of(broadcast))) return false;
  table[0].set(
      ir::Builder(broadcast.getLoc(), table.getOwner()).reshape(broadcast.getInput(), shape));
  return true;
}

/// The type of the scores' gradient follows that of the bias.
bool drop_broadcasts(ir::AttentionGradOp op) {
  if (drop_broadcast(op.getMaskMutable())) return true;
  if (!op.getOfScores().use_empty() || !drop_broadcast(op.getBiasMutable())) return false;
  llvm::SmallVector<int64_t> shape(ir::shape_of(op.getOfScores()));
  shape[2] = ir::shape_of(op.getBias())[2];
  op.getOfScores().setType(op.getOfScores().getType().clone(shape));
  return true;
}

/// Applies a rule to `op`, if one fits. New ops go just before it.
bool rewrite(mlir::Operation* op) {
  if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) return simplify_loop(loop);
  if (auto branch = mlir::dyn_cast<ir::IfOp>(op)) return simplify_branch(branch);
  if (auto require = mlir::dyn_cast<ir::RequireOp>(op)) return drop_idle_require(require);
  if (auto write = mlir::dyn_cast<ir::WriteOp>(op)) return drop_idle_write(write);
  if (auto together = mlir::dyn_cast<ir::CollectiveOp>(op)) return drop_lonely_collective(together);
  if (auto backward = mlir::dyn_cast<ir::AttentionGradOp>(op)) return drop_broadcasts(backward);
  if (auto attention = mlir::dyn_cast<ir::AttentionOp>(op)) {
    return drop_broadcast(attention.getMaskMutable()) || drop_broadcast(attention.getBiasMutable());
  }
  if (op->getNumResults() != 1) return false;

  ir::Builder builder(op->getLoc(), op);
  const mlir::Value simpler = simplify_value(builder, op);
  if (!simpler) return false;
  op->getResult(0).replaceAllUsesWith(simpler);
  op->erase();
  return true;
}

bool sweep(mlir::Block& block) {
  bool changed = false;
  // The last op that no rule fits. Going on from there also visits the ops that a rule has made.
  mlir::Operation* settled = nullptr;
  while (mlir::Operation* op = settled != nullptr ? settled->getNextNode() : &block.front()) {
    for (mlir::Region& region : control_regions(op)) changed |= sweep(region.front());
    if (rewrite(op)) {
      changed = true;
    } else {
      settled = op;
    }
  }
  return changed;
}

bool merge_equal_ops(ir::GraphOp graph) {
  mlir::IRRewriter rewriter(graph.getContext());
  mlir::DominanceInfo dominance(graph);
  bool changed = false;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, graph, &changed);
  return changed;
}

void simplify(ir::GraphOp graph) {
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = sweep(graph.getBlock());
    changed |= merge_equal_ops(graph);
    changed |= erase_dead_ops(graph.getBlock());
  }
}

struct SimplifyPass : mlir::PassWrapper<SimplifyPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SimplifyPass)

  llvm::StringRef getArgument() const override { return "abele-simplify"; }
  llvm::StringRef getDescription() const override {
    return "Apply exact rewrites, merge equal ops and erase dead ones";
  }
  void runOnOperation() override {
    for (auto graph : getOperation().getOps<ir::GraphOp>()) simplify(graph);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_simplify_pass() { return std::make_unique<SimplifyPass>(); }

}  // namespace abele::passes
