#include "passes/codegen/row_passes.h"

#include "passes/fusion/source.h"

namespace abele::passes::codegen {
namespace {

/// Below this, recomputing a vector beats a store and a load in the first-level cache.
constexpr int kMinKeptCost = 8;

class RowPassPlanner {
 public:
  RowPassPlanner(const Kernel& kernel, bool may_keep)
      : kernel_(kernel), plan_(kernel.plan), may_keep_(may_keep) {}

  std::vector<RowPass> run() && {
    assign_stages();
    llvm::SmallVector<mlir::Value> final_values;
    for (mlir::OpOperand* output : kernel_.outputs(Level::element))
      final_values.push_back(output->get());
    for (mlir::OpOperand* output : kernel_.outputs(Level::whole)) {
      mlir::Operation* gather = output->get().getDefiningOp();
      if (plan_.operand_level(gather) == Level::element)
        final_values.push_back(gather->getOperand(0));
    }

    size_t count = 1;
    for (const mlir::Value value : final_values) count = std::max(count, stage_of(value) + 1);
    for (mlir::Operation* op : plan_.members) {
      if (is_row_reduction(op)) count = std::max(count, stages_.at(op));
    }
    passes_.resize(count);

    for (mlir::Operation* op : plan_.members) {
      const size_t stage = stages_.at(op);
      if (is_row_reduction(op)) {
        passes_[stage - 1].reductions.push_back(mlir::cast<ir::ReduceOp>(op));
      } else if (plan_.levels.at(op) == Level::row && stage < count) {
        passes_[stage].row_values.push_back(op);
      }
    }
    for (size_t pass = 0; pass < count; ++pass) {
      visited_.clear();
      for (ir::ReduceOp reduce : passes_[pass].reductions) require(reduce.getInput(), pass);
    }
    for (const mlir::Value value : final_values) require(value, count - 1);
    return std::move(passes_);
  }

 private:
  bool is_row_reduction(mlir::Operation* op) const {
    return mlir::isa<ir::ReduceOp>(op) && plan_.levels.at(op) == Level::row;
  }

  size_t stage_of(mlir::Value value) const {
    return stages_.lookup(root_of(value).getDefiningOp());
  }

  /// A member's stage is the number of sweeps that must end before it is known.
  void assign_stages() {
    for (mlir::Operation* op : plan_.members) {
      size_t stage = 0;
      for (const mlir::Value operand : op->getOperands())
        stage = std::max(stage, stage_of(operand));
      stages_[op] = is_row_reduction(op) ? stage + 1 : stage;
    }
  }

  /// Notes that `pass` needs `value`, and returns the cost of that, shared operands aside.
  int require(mlir::Value value, size_t pass) {
    const mlir::Value root = root_of(value);
    if (!plan_.contains(root) || plan_.level_of(root) != Level::element) return 0;
    if (!visited_.insert(root).second) return 0;

    const auto earlier = first_computed_.find(root);
    if (may_keep_ && earlier != first_computed_.end() && earlier->second.cost >= kMinKeptCost) {
      auto& keeps = passes_[earlier->second.pass].keeps;
      if (!llvm::is_contained(keeps, root)) keeps.push_back(root);
      passes_[pass].reuses.push_back(root);
      return 0;
    }

    mlir::Operation* op = root.getDefiningOp();
    int cost = cost_of(op);
    passes_[pass].cost += cost;
    for (const mlir::Value operand : op->getOperands()) cost += require(operand, pass);
    first_computed_.try_emplace(root, Computed{pass, cost});
    return cost;
  }

  struct Computed {
    size_t pass;
    int cost;
  };

  const Kernel& kernel_;
  const KernelPlan& plan_;
  bool may_keep_;
  std::vector<RowPass> passes_;
  llvm::DenseMap<mlir::Operation*, size_t> stages_;
  llvm::DenseMap<mlir::Value, Computed> first_computed_;
  llvm::DenseSet<mlir::Value> visited_;
};

}  // namespace

std::vector<RowPass> plan_row_passes(const Kernel& kernel, bool may_keep) {
  return RowPassPlanner(kernel, may_keep).run();
}

}  // namespace abele::passes::codegen
