#include "passes/codegen/lanes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace abele::passes::codegen {

namespace arith = mlir::arith;

Lanes Lanes::to_real() const {
  // Before AVX-512, x86 converts 64-bit integers one at a time.
  return cast<arith::TruncIOp>(b_->getI32Type()).cast<arith::SIToFPOp>(real_type());
}

Lanes Lanes::like(double number) const {
  return {*b_, b_->splat(b_->getFloatAttr(real_type(), number), type().getNumElements())};
}

Lanes Lanes::integer(uint64_t number) const {
  const llvm::APInt wrapped = llvm::APInt(64, number).trunc(width());
  return {*b_,
          b_->splat(b_->getIntegerAttr(type().getElementType(), wrapped), type().getNumElements())};
}

Lanes compare(ir::Comparison relation, Lanes x, Lanes y) {
  ArithBuilder& b = x.builder();
  return {b, emit_compare(b, relation, x.type().getElementType(), x.value(), y.value())};
}

Lanes magnitude(Lanes x) { return x.make<mlir::math::AbsFOp>(x.value()); }

Lanes copy_sign(Lanes x, Lanes sign) { return apply<mlir::math::CopySignOp>(x, sign); }

Lanes polynomial(Lanes x, llvm::ArrayRef<double> coefficients) {
  Lanes sum = x.like(coefficients.back());
  for (const double coefficient : llvm::reverse(coefficients.drop_back())) {
    sum = multiply_add(sum, x, coefficient);
  }
  return sum;
}

llvm::SmallVector<double> inverse_factorials(int first, int last, int step) {
  llvm::SmallVector<double> inverses;
  double factorial = 1;
  for (int k = 1; k <= last; ++k) {
    factorial *= k;
    if (k >= first && (k - first) % step == 0) inverses.push_back(1 / factorial);
  }
  return inverses;
}

}  // namespace abele::passes::codegen
