#include "passes/codegen/reducer.h"

#include "ir/builder.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/codegen/pointer.h"

namespace abele::passes::codegen {
namespace {

/// The error of a running sum grows with its length. Past this it is kept in float64, which costs
/// little because such a row comes from beyond the cache anyway.
constexpr int64_t kMaxNarrowTerms = 512;

ir::Reduction kind_of(mlir::Operation* reduction) {
  return llvm::TypeSwitch<mlir::Operation*, ir::Reduction>(reduction)
      .Case<ir::ReduceOp, ir::PartialReduceOp, ir::CumulateOp>([](auto op) { return op.getKind(); })
      .DefaultUnreachable("not a reduction");
}

}  // namespace

Reducer::Reducer(ArithBuilder& builder, mlir::Operation* reduction, int64_t terms)
    : b_(&builder),
      kind_(kind_of(reduction)),
      element_(ir::element_of(reduction->getResult(0))),
      accumulated_(element_) {
  if (kind_ == ir::Reduction::sum && ir::is_float(element_) && terms > kMaxNarrowTerms) {
    accumulated_ = builder.getF64Type();
  }
}

mlir::Value Reducer::start(int64_t lanes) const {
  return b_->splat(ir::neutral_element(kind_, accumulated_), lanes);
}

mlir::Value Reducer::combine(mlir::Value lhs, mlir::Value rhs) const {
  return emit_combine(*b_, kind_, element_, lhs, rhs);
}

mlir::Value Reducer::add(mlir::Value accumulator, mlir::Value term) const {
  if (accumulated_ != element_) term = b_->make<mlir::arith::ExtFOp>(accumulator.getType(), term);
  return combine(accumulator, term);
}

mlir::Value Reducer::fold_lanes(mlir::Value accumulator) const {
  for (int64_t lanes = lanes_of(accumulator); lanes > 1; lanes = lanes_of(accumulator)) {
    // Lanes past the end are taken from a neutral vector.
    const auto half = static_cast<int64_t>(llvm::PowerOf2Ceil(lanes) / 2);
    const mlir::Value neutral = start(lanes);
    const auto take = [&](int64_t first) {
      return b_->make<mlir::vector::ShuffleOp>(accumulator, neutral,
                                               llvm::to_vector(llvm::seq(first, first + half)));
    };
    const mlir::Value low = take(0);
    accumulator = combine(low, take(half));
  }
  return accumulator;
}

mlir::Value Reducer::finish(mlir::Value accumulator) const {
  if (accumulated_ == element_) return accumulator;
  return b_->make<mlir::arith::TruncFOp>(mlir::VectorType::get(lanes_of(accumulator), element_),
                                         accumulator);
}

}  // namespace abele::passes::codegen
