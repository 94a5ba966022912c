#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "passes/codegen/elementwise.h"

// The notation in which conversions and elementary functions are written.
namespace abele::passes::codegen {

/// A vector that knows its builder, so that formulas can be written with operators. It holds
/// float32, float64, signed integers or conditions.
class Lanes {
 public:
  Lanes(ArithBuilder& builder, mlir::Value value) : b_(&builder), value_(value) {}

  ArithBuilder& builder() const { return *b_; }
  mlir::Value value() const { return value_; }
  mlir::VectorType type() const { return mlir::cast<mlir::VectorType>(value_.getType()); }
  int width() const { return static_cast<int>(type().getElementTypeBitWidth()); }
  bool is_float() const { return ir::is_float(type().getElementType()); }

  // These describe the float of this width.
  int fraction_bits() const { return by_width(23, 52); }
  int exponent_bias() const { return by_width(127, 1023); }
  template <typename T>
  T by_width(T for_32_bits, T for_64_bits) const {
    return width() == 32 ? for_32_bits : for_64_bits;
  }

  template <typename Op, typename... Args>
  Lanes make(Args... args) const {
    return {*b_, b_->make<Op>(args...)};
  }
  /// Applies a cast of `arith`.
  template <typename Op>
  Lanes cast(mlir::Type element) const {
    return element == type().getElementType() ? *this : make<Op>(type().clone(element), value_);
  }
  Lanes bits() const { return cast<mlir::arith::BitcastOp>(b_->getIntegerType(width())); }
  Lanes as_real() const { return cast<mlir::arith::BitcastOp>(real_type()); }
  /// The values of integers that fit 32 bits, as floats of the same width.
  Lanes to_real() const;

  /// The operand of an operator as a vector of this type. An integer wraps.
  Lanes like(double number) const;
  Lanes like(std::integral auto number) const {
    return is_float() ? like(static_cast<double>(number)) : integer(static_cast<uint64_t>(number));
  }
  static Lanes like(Lanes other) { return other; }

 private:
  mlir::Type real_type() const { return by_width(b_->getF32Type(), b_->getF64Type()); }
  Lanes integer(uint64_t number) const;

  ArithBuilder* b_;
  mlir::Value value_;
};

template <typename T>
concept Operand = std::same_as<T, Lanes> || std::is_arithmetic_v<T>;

template <typename FloatOp, typename IntegerOp = FloatOp>
Lanes apply(Lanes x, Operand auto y) {
  const mlir::Value rhs = x.like(y).value();
  return x.is_float() ? x.make<FloatOp>(x.value(), rhs) : x.make<IntegerOp>(x.value(), rhs);
}

Lanes operator+(Lanes x, Operand auto y) {
  return apply<mlir::arith::AddFOp, mlir::arith::AddIOp>(x, y);
}
Lanes operator-(Lanes x, Operand auto y) {
  return apply<mlir::arith::SubFOp, mlir::arith::SubIOp>(x, y);
}
Lanes operator*(Lanes x, Operand auto y) {
  return apply<mlir::arith::MulFOp, mlir::arith::MulIOp>(x, y);
}
Lanes operator/(Lanes x, Operand auto y) { return apply<mlir::arith::DivFOp>(x, y); }
Lanes operator&(Lanes x, Operand auto y) { return apply<mlir::arith::AndIOp>(x, y); }
Lanes operator|(Lanes x, Operand auto y) { return apply<mlir::arith::OrIOp>(x, y); }
Lanes operator^(Lanes x, Operand auto y) { return apply<mlir::arith::XOrIOp>(x, y); }
Lanes operator<<(Lanes x, Operand auto y) { return apply<mlir::arith::ShLIOp>(x, y); }
/// Fills with zeros.
Lanes operator>>(Lanes x, Operand auto y) { return apply<mlir::arith::ShRUIOp>(x, y); }
/// Fills with the sign.
inline Lanes shift_down(Lanes x, int count) { return apply<mlir::arith::ShRSIOp>(x, count); }
inline Lanes operator-(Lanes x) { return x.make<mlir::arith::NegFOp>(x.value()); }

/// Only `ne` holds for NaN.
Lanes compare(ir::Comparison relation, Lanes x, Lanes y);
Lanes operator<(Lanes x, Operand auto y) { return compare(ir::Comparison::lt, x, x.like(y)); }
Lanes operator>(Lanes x, Operand auto y) { return compare(ir::Comparison::gt, x, x.like(y)); }
Lanes equal(Lanes x, Operand auto y) { return compare(ir::Comparison::eq, x, x.like(y)); }
Lanes unequal(Lanes x, Operand auto y) { return compare(ir::Comparison::ne, x, x.like(y)); }

Lanes select(Lanes condition, Operand auto on_true, Lanes on_false) {
  return condition.make<mlir::arith::SelectOp>(condition.value(), on_false.like(on_true).value(),
                                               on_false.value());
}

// In this form a bound keeps NaN, and is one instruction on x86.
Lanes at_least(Lanes x, Operand auto bound) { return select(x < bound, bound, x); }
Lanes at_most(Lanes x, Operand auto bound) { return select(x > bound, bound, x); }

Lanes multiply_add(Lanes x, Operand auto y, Operand auto z) {
  return {x.builder(), x.builder().multiply_add(x.value(), x.like(y).value(), x.like(z).value())};
}

Lanes magnitude(Lanes x);
Lanes copy_sign(Lanes x, Lanes sign);

/// Floats near this number lie 1 apart, so adding it rounds to an integer, kept in the low bits.
inline Lanes rounder_for(Lanes x) { return x.like(x.by_width(0x1.8p23, 0x1.8p52)); }

/// 2^n as a float, for integers in the range of normal exponents.
inline Lanes power_of_two(Lanes n) {
  return ((n + n.exponent_bias()) << n.fraction_bits()).as_real();
}

/// Horner's rule. The constant term comes first.
Lanes polynomial(Lanes x, llvm::ArrayRef<double> coefficients);

/// 1 / k! for k from `first` to `last`, for a Taylor series.
llvm::SmallVector<double> inverse_factorials(int first, int last, int step = 1);

}  // namespace abele::passes::codegen
