#include "passes/fusion/source.h"

namespace abele::passes {

bool is_computation(mlir::Operation* op) {
  if (auto dot = mlir::dyn_cast<ir::DotOp>(op)) return !dot->hasAttr(kLibraryAttr);
  return mlir::isa<ir::ElementwiseOpInterface, ir::ReduceOp, ir::PartialReduceOp>(op);
}

bool is_free(mlir::Operation* op) {
  return mlir::isa<ir::RearrangeOpInterface, ir::ConstantOp, ir::IotaOp>(op);
}

mlir::Value root_of(mlir::Value value) {
  while (auto op = value.getDefiningOp<ir::RearrangeOpInterface>()) value = op->getOperand(0);
  return value;
}

std::optional<Source> trace(mlir::Value value, ir::Access access, mlir::Operation** obstacle) {
  const auto pass = [&](mlir::Operation* op, std::optional<ir::Access> next) {
    if (next) access = std::move(*next);
    if (!next && obstacle != nullptr) *obstacle = op;
    return next.has_value();
  };

  while (auto op = value.getDefiningOp<ir::RearrangeOpInterface>()) {
    if (!pass(op, op.sourceAccess(access))) return std::nullopt;
    value = op->getOperand(0);
  }
  if (value.getDefiningOp<ir::ConstantOp>()) return Source{value, {}};
  if (auto iota = value.getDefiningOp<ir::IotaOp>()) {
    llvm::SmallVector<int64_t> steps(ir::rank_of(value), 0);
    steps[iota.getAxis()] = 1;
    if (!pass(iota, access.restride(ir::shape_of(value), steps))) return std::nullopt;
  }
  return Source{value, std::move(access)};
}

}  // namespace abele::passes
