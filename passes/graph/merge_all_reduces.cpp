// Joins small all-reduces that follow each other, so that the replicas meet once for all of them.
// Each element is still reduced in the same order.

#include "llvm/ADT/SetVector.h"
#include "passes/graph/dataflow.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

/// About what can be reduced in the time of a few meetings. Beyond it, merging saves little, and
/// keeps the earlier inputs waiting in memory.
constexpr int64_t kMaxMergedBytes = int64_t{256} << 10;

/// All-reduces with no other effect between them, none of which needs the result of another.
class Batch {
 public:
  /// Offers the next op of the block.
  void take(mlir::Operation* op) {
    const bool depends = !members_.empty() && llvm::any_of(inputs_of(op), [&](mlir::Value input) {
      return waiting_.contains(input.getDefiningOp());
    });
    if (mlir::isMemoryEffectFree(op)) {
      if (depends) waiting_.insert(op);
      return;
    }
    auto collective = mlir::dyn_cast<ir::CollectiveOp>(op);
    if (!collective || collective.getKind() != ir::CollectiveKind::all_reduce) return merge();

    int64_t bytes = 0;
    for (const mlir::Value input : collective.getInputs()) bytes += ir::bytes_of(input);
    if (depends || bytes_ + bytes > kMaxMergedBytes || !matches(collective)) merge();
    members_.push_back(collective);
    waiting_.insert(op);
    bytes_ += bytes;
  }

  /// Replaces the members with one op, in the place of the last, and starts afresh.
  void merge() {
    if (members_.size() > 1) replace_members();
    *this = {};
  }

 private:
  bool matches(ir::CollectiveOp next) {
    return members_.empty() || members_.front()->getAttrDictionary() == next->getAttrDictionary();
  }

  void replace_members() {
    llvm::SmallVector<mlir::Value> inputs;
    for (ir::CollectiveOp member : members_) llvm::append_range(inputs, member.getInputs());
    mlir::OpBuilder b(members_.back());
    auto merged =
        ir::CollectiveOp::create(b, members_.front().getLoc(), mlir::ValueRange(inputs).getTypes(),
                                 inputs, members_.front()->getAttrDictionary().getValue());
    for (mlir::Operation* op : waiting_) {
      if (op == members_.back()) break;
      op->moveBefore(members_.back());
    }
    mlir::ResultRange results = merged.getResults();
    for (ir::CollectiveOp member : members_) {
      member->replaceAllUsesWith(results.take_front(member.getNumResults()));
      results = results.drop_front(member.getNumResults());
      member.erase();
    }
  }

  llvm::SmallVector<ir::CollectiveOp> members_;
  /// The members, and the ops that need their results, in order.
  llvm::SetVector<mlir::Operation*> waiting_;
  int64_t bytes_ = 0;
};

/// Whether replicas may come to a collective on different paths. One under a branch can then meet
/// any other in the program, so all must stay as they were written.
bool may_diverge(mlir::ModuleOp module) {
  llvm::DenseSet<mlir::StringAttr> communicating;
  const auto communicates = [&](mlir::Operation* root) {
    const auto visit = [&](mlir::Operation* op) {
      const bool does =
          mlir::isa<ir::CollectiveOp>(op) || communicating.contains(ir::callee_of(op));
      return does ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
    };
    return root->walk(visit).wasInterrupted();
  };
  bool diverges = false;
  for (ir::GraphOp graph : ir::callees_first(programs_of(module), mlir::SymbolTable(module))) {
    if (!communicates(graph)) continue;
    communicating.insert(graph.getSymNameAttr());
    graph.walk([&](ir::IfOp op) { diverges |= communicates(op); });
    graph.walk([&](ir::LoopOp loop) { diverges |= loop.getGuarded() && communicates(loop); });
  }
  return diverges;
}

void merge_all_reduces(mlir::ModuleOp module) {
  if (may_diverge(module)) return;
  module.walk([](mlir::Block* block) {
    Batch batch;
    for (mlir::Operation& op : *block) batch.take(&op);
    batch.merge();
  });
}

struct MergeAllReducesPass
    : mlir::PassWrapper<MergeAllReducesPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MergeAllReducesPass)

  llvm::StringRef getArgument() const override { return "abele-merge-all-reduces"; }
  llvm::StringRef getDescription() const override { return "Join small adjacent all-reduces"; }
  void runOnOperation() override { merge_all_reduces(getOperation()); }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_merge_all_reduces_pass() {
  return std::make_unique<MergeAllReducesPass>();
}

}  // namespace abele::passes
