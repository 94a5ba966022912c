// The ops that involve other replicas.

#include "ir/ops.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

namespace abele::ir {
namespace {

int64_t group_size(llvm::ArrayRef<int64_t> groups) { return llvm::count(groups, 0); }

mlir::LogicalResult verify_groups(mlir::Operation* op, llvm::ArrayRef<int64_t> groups) {
  llvm::SmallVector<int64_t> sizes;
  for (const int64_t group : groups) {
    if (group < 0 || group > std::ssize(sizes)) {
      return op->emitOpError("must number its groups from 0, in order of appearance");
    }
    if (group == std::ssize(sizes)) sizes.push_back(0);
    ++sizes[group];
  }
  if (sizes.empty() || !llvm::all_equal(sizes)) return op->emitOpError("needs groups of one size");
  return mlir::success();
}

bool has_rows(TensorType type, int64_t rows) {
  return type.getRank() > 0 && type.getDimSize(0) == rows;
}

/// Whether `stack` is `rows` of `row`.
bool is_stack_of(TensorType stack, int64_t rows, TensorType row) {
  return has_rows(stack, rows) && stack.clone(stack.getShape().drop_front()) == row;
}

bool types_fit(CollectiveOp op) {
  if (op.getKind() == CollectiveKind::barrier)
    return op->getNumOperands() + op.getNumResults() == 0;
  const bool are_same = op.getOperandTypes() == op.getResultTypes();
  if (op.getKind() == CollectiveKind::all_reduce) return are_same && op.getNumResults() > 0;
  if (op->getNumOperands() != 1 || op.getNumResults() != 1) return false;

  const TensorType input = type_of(op.getOperand(0));
  const TensorType result = type_of(op.getResult(0));
  switch (op.getKind()) {
    case CollectiveKind::reduce_scatter: return is_stack_of(input, op.getGroupSize(), result);
    case CollectiveKind::all_gather: return is_stack_of(result, op.getGroupSize(), input);
    case CollectiveKind::all_to_all: return are_same && has_rows(input, op.getGroupSize());
    default: return are_same;
  }
}

}  // namespace

int64_t CollectiveOp::getGroupSize() { return group_size(getGroups()); }

bool CollectiveOp::combines() {
  const llvm::ArrayRef<int64_t> routes = getRoutes().value_or(llvm::ArrayRef<int64_t>());
  llvm::SmallDenseSet<int64_t> targets;
  for (size_t i = 1; i < routes.size(); i += 2) {
    if (!targets.insert(routes[i]).second) return true;
  }
  return getReduction().has_value();
}

mlir::LogicalResult CollectiveOp::verify() {
  if (failed(verify_groups(*this, getGroups()))) return mlir::failure();
  const bool reduces =
      getKind() == CollectiveKind::all_reduce || getKind() == CollectiveKind::reduce_scatter;
  if (reduces != getReduction().has_value()) {
    return emitOpError("has a reduction if, and only if, its kind reduces");
  }
  if ((getKind() == CollectiveKind::permute) != getRoutes().has_value()) {
    return emitOpError("has routes if, and only if, it permutes");
  }
  const auto is_member = [size = getGroupSize()](int64_t k) { return k >= 0 && k < size; };
  if (getRoutes() && (getRoutes()->size() % 2 != 0 || !llvm::all_of(*getRoutes(), is_member))) {
    return emitOpError("needs routes that are pairs of members");
  }
  if (!types_fit(*this)) return emitOpError("has inputs or results that do not fit its kind");
  const auto holds_bools = [](mlir::Value input) { return is_bool(element_of(input)); };
  if (combines() && llvm::any_of(getInputs(), holds_bools)) {
    return emitOpError("combines only numbers");
  }
  return mlir::success();
}

mlir::LogicalResult OwnRowOp::verify() {
  if (failed(verify_groups(*this, getGroups()))) return mlir::failure();
  if (rank_of(getMember()) != 0 ||
      !is_stack_of(type_of(getInput()), group_size(getGroups()), type_of(getResult()))) {
    return emitOpError("must take one of as many rows as a group has members");
  }
  return mlir::success();
}

}  // namespace abele::ir
