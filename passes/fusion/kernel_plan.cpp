#include "passes/fusion/kernel_plan.h"

#include <numeric>

#include "passes/fusion/source.h"

namespace abele::passes {
namespace {

absl::Status refuse(const char* reason) { return absl::FailedPreconditionError(reason); }

/// The number of points that `op` visits.
int64_t points_of(mlir::Operation* op) {
  const bool reduces = mlir::isa<ir::ReduceOp, ir::PartialReduceOp>(op);
  return ir::count_of(reduces ? op->getOperand(0) : op->getResult(0));
}

class Planner {
 public:
  explicit Planner(llvm::ArrayRef<mlir::Operation*> members) {
    plan_.members.assign(members.begin(), members.end());
    for (mlir::Operation* op : members) size_ = std::max(size_, points_of(op));
  }

  absl::StatusOr<KernelPlan> run() && {
    absl::Status status = choose_kind();
    for (mlir::Operation* op : plan_.members) {
      if (status.ok()) status = assign_level(op);
    }
    for (mlir::Operation* op : plan_.members) {
      if (status.ok()) status = check_operands(op);
    }
    if (status.ok()) status = fit_inputs_to_loops();
    if (!status.ok()) return status;
    return std::move(plan_);
  }

 private:
  absl::Status choose_kind() {
    for (mlir::Operation* op : plan_.members) {
      if (auto dot = mlir::dyn_cast<ir::DotOp>(op)) {
        if (plan_.dot) return refuse("a kernel holds one matmul");
        plan_.dot = dot;
      } else if (auto partial = mlir::dyn_cast<ir::PartialReduceOp>(op)) {
        const int64_t rows = ir::shape_of(partial.getInput()).front();
        consider_rows({rows, points_of(op) / rows, 1});
      } else if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op)) {
        const std::optional<RowGeometry> geometry = geometry_of(reduce);
        if (!geometry) return refuse("the reduced axes are not adjacent");
        consider_rows(*geometry);
      }
    }

    if (plan_.dot && rows_) return refuse("a matmul's epilogue cannot reduce");
    if (plan_.dot) {
      const ir::DotSizes sizes = plan_.dot.getSizes();
      plan_.kind = ir::KernelKind::contraction;
      plan_.extents = {sizes.batch * sizes.m, sizes.n};
    } else if (rows_) {
      plan_.kind = ir::KernelKind::row;
      plan_.extents = {rows_->outer, rows_->length};
      if (rows_->inner != 1) plan_.extents.push_back(rows_->inner);
    } else {
      plan_.extents = {1, size_};
    }
    return plan_.size() == size_ ? absl::OkStatus() : refuse("their sizes differ");
  }

  /// The largest reduction sets the rows, and one along contiguous rows wins a tie: the others can
  /// then be gathered across those rows.
  void consider_rows(RowGeometry geometry) {
    const auto rank = [](RowGeometry g) { return std::pair(g.size(), g.inner == 1); };
    if (!rows_ || rank(geometry) > rank(*rows_)) rows_ = geometry;
  }

  absl::Status assign_level(mlir::Operation* op) {
    if (auto partial = mlir::dyn_cast<ir::PartialReduceOp>(op)) {
      const bool same_rows = points_of(op) == size_ && rows_->inner == 1 &&
                             ir::shape_of(partial.getInput()).front() == rows_->outer;
      if (!same_rows) return refuse("they reduce different axes");
      return gather_across_rows(op, static_cast<int64_t>(partial.getRows()));
    }
    if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op); reduce && geometry_of(reduce) != rows_) {
      const bool sums_columns = geometry_of(reduce) == RowGeometry{1, rows_->outer, rows_->length};
      const bool sums_row_values = geometry_of(reduce) == RowGeometry{1, rows_->outer, 1};
      if (rows_->inner != 1 || !(sums_columns || sums_row_values)) {
        return refuse("they reduce different axes");
      }
      if (!fits_one_task(rows_->outer, rows_->length)) {
        return refuse("a sum across all rows would keep the kernel on one thread");
      }
      return gather_across_rows(op, rows_->outer);
    }

    if (mlir::isa<ir::ReduceOp>(op)) {
      plan_.levels[op] = Level::row;
    } else if (points_of(op) == size_) {
      plan_.levels[op] = Level::element;
    } else if (rows_ && points_of(op) == size_ / rows_->length) {
      plan_.levels[op] = Level::row;
    } else {
      return refuse("their sizes differ");
    }
    return absl::OkStatus();
  }

  absl::Status gather_across_rows(mlir::Operation* op, int64_t rows_per_task) {
    if (gathers_ && plan_.rows_per_task != rows_per_task) {
      return refuse("they cut the rows into different tasks");
    }
    gathers_ = true;
    plan_.rows_per_task = rows_per_task;
    plan_.levels[op] = Level::across_rows;
    return absl::OkStatus();
  }

  /// A value made in the kernel exists only at the point that makes it, so it must be read there.
  absl::Status check_operands(mlir::Operation* op) {
    for (const mlir::Value operand : op->getOperands()) {
      if (op == plan_.dot) {
        if (plan_.contains(root_of(operand))) return refuse("a matmul reads its operands often");
        continue;
      }
      std::optional<Source> source = trace(operand, plan_.access(plan_.operand_level(op)));
      if (!source) return refuse("an operand's layout does not follow the kernel's loops");
      if (!plan_.contains(source->root)) {
        inputs_.push_back(std::move(source->access));
        continue;
      }
      const Level level = plan_.level_of(source->root);
      if (level == Level::across_rows)
        return refuse("a sum across rows is complete only at the end");
      if (source->access != plan_.access(level)) {
        return refuse("the value is read transposed or broadcast");
      }
    }
    return absl::OkStatus();
  }

  /// Each input must have one stride along the last loop. A map is free to cut its loops to suit.
  absl::Status fit_inputs_to_loops() {
    if (plan_.kind == ir::KernelKind::map) {
      int64_t columns = size_;
      for (const ir::Access& access : inputs_) {
        for (const ir::Access::Digit& digit : access.digits()) {
          columns = std::gcd(columns, digit.period == 1 ? digit.size : digit.period);
        }
      }
      plan_.extents = {size_ / columns, columns};
    }
    for (const ir::Access& access : inputs_) {
      const auto loops = access.by_loop(plan_.extents);
      if (!loops ||
          (!loops->back().empty() && loops->back().front().size != plan_.extents.back())) {
        return refuse("an operand's layout does not follow the kernel's loops");
      }
    }
    return absl::OkStatus();
  }

  KernelPlan plan_;
  int64_t size_ = 0;
  std::optional<RowGeometry> rows_;
  bool gathers_ = false;
  llvm::SmallVector<ir::Access> inputs_;
};

}  // namespace

std::optional<RowGeometry> geometry_of(ir::ReduceOp reduce) {
  RowGeometry geometry{1, 1, 1};
  for (const auto [axis, size] : llvm::enumerate(ir::shape_of(reduce.getInput()))) {
    if (size == 1) continue;
    if (!llvm::is_contained(reduce.getAxes(), static_cast<int64_t>(axis))) {
      (geometry.length == 1 ? geometry.outer : geometry.inner) *= size;
    } else if (geometry.inner == 1) {
      geometry.length *= size;
    } else {
      return std::nullopt;
    }
  }
  return geometry;
}

bool fits_one_task(int64_t rows, int64_t columns) {
  return rows <= kMaxRowsPerTask && rows * columns <= 2 * kElementsPerTask;
}

int64_t KernelPlan::size() const { return llvm::product_of(extents); }

Level KernelPlan::operand_level(mlir::Operation* member) const {
  return points_of(member) == size() ? Level::element : Level::row;
}

ir::Access KernelPlan::access(Level level) const {
  if (level == Level::element) return ir::Access::identity(size());
  const int64_t inner = extents.size() == 3 ? extents[2] : 1;
  return ir::Access({{1, inner, 1}, {extents[1] * inner, extents[0], inner}});
}

absl::StatusOr<KernelPlan> plan_kernel(llvm::ArrayRef<mlir::Operation*> members) {
  if (llvm::any_of(members, [](mlir::Operation* op) { return points_of(op) == 0; })) {
    return refuse("a kernel has at least one element");
  }
  return Planner(members).run();
}

absl::StatusOr<KernelPlan> plan_kernel(ir::FusionOp fusion) {
  llvm::SmallVector<mlir::Operation*> members;
  for (mlir::Operation& op : *fusion.getBody()) {
    if (is_computation(&op)) members.push_back(&op);
  }
  if (members.empty()) return refuse("a kernel computes something");
  return plan_kernel(members);
}

}  // namespace abele::passes
