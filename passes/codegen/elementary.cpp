#include "passes/codegen/elementary.h"

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace abele::passes::codegen {
namespace {

namespace arith = mlir::arith;
using mlir::Value;
using Limits = std::numeric_limits<float>;

constexpr int32_t kFractionBits = 23;
constexpr int32_t kExponentBias = 127;

// ln 2 in two parts. The first has 15 bits, so its product with any exponent is exact even without
// FMA.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

// Beyond these, e^x rounds to 0 and to infinity.
constexpr double kExpUnderflow = -104;
constexpr double kExpOverflow = 89;
// From here on, e^-x is lost beside 1.
constexpr double kExpNegligible = 20;

/// A vector of 32-bit lanes that knows its builder, so that formulas can be written with operators.
struct Lanes {
  ArithBuilder* b;
  Value value;

  template <typename Op, typename... Args>
  [[nodiscard]] Lanes make(Args... args) const {
    return {b, b->make<Op>(args...)};
  }
  [[nodiscard]] mlir::VectorType type() const {
    return mlir::cast<mlir::VectorType>(value.getType());
  }
  [[nodiscard]] Lanes splat(mlir::TypedAttr number) const {
    return {b, b->splat(number, type().getNumElements())};
  }
  [[nodiscard]] Lanes real(double number) const {
    return splat(b->getF32FloatAttr(static_cast<float>(number)));
  }
  [[nodiscard]] Lanes integer(int32_t number) const { return splat(b->getI32IntegerAttr(number)); }
  [[nodiscard]] Lanes bits() const {
    return make<arith::BitcastOp>(type().clone(b->getI32Type()), value);
  }
  [[nodiscard]] Lanes as_real() const {
    return make<arith::BitcastOp>(type().clone(b->getF32Type()), value);
  }
};

template <typename FloatOp, typename IntegerOp = FloatOp>
Lanes binary(Lanes x, Lanes y) {
  return ir::is_float(x.type().getElementType()) ? x.make<FloatOp>(x.value, y.value)
                                                 : x.make<IntegerOp>(x.value, y.value);
}

Lanes operator+(Lanes x, Lanes y) { return binary<arith::AddFOp, arith::AddIOp>(x, y); }
Lanes operator-(Lanes x, Lanes y) { return binary<arith::SubFOp, arith::SubIOp>(x, y); }
Lanes operator*(Lanes x, Lanes y) { return binary<arith::MulFOp>(x, y); }
Lanes operator/(Lanes x, Lanes y) { return binary<arith::DivFOp>(x, y); }
Lanes operator+(Lanes x, double y) { return x + x.real(y); }
Lanes operator-(Lanes x, double y) { return x - x.real(y); }
Lanes operator-(Lanes x) { return x.make<arith::NegFOp>(x.value); }
Lanes operator<<(Lanes x, int32_t n) { return x.make<arith::ShLIOp>(x.value, x.integer(n).value); }
Lanes operator>>(Lanes x, int32_t n) { return x.make<arith::ShRSIOp>(x.value, x.integer(n).value); }

/// Each comparison is false for NaN.
Value compare(arith::CmpFPredicate relation, Lanes x, double y) {
  return x.b->make<arith::CmpFOp>(relation, x.value, x.real(y).value);
}
Value operator<(Lanes x, double y) { return compare(arith::CmpFPredicate::OLT, x, y); }
Value operator>(Lanes x, double y) { return compare(arith::CmpFPredicate::OGT, x, y); }

Lanes select(Value condition, Lanes x, Lanes y) {
  return x.make<arith::SelectOp>(condition, x.value, y.value);
}
Lanes magnitude(Lanes x) { return x.make<mlir::math::AbsFOp>(x.value); }
Lanes multiply_add(Lanes x, Lanes y, Lanes z) {
  return {x.b, x.b->multiply_add(x.value, y.value, z.value)};
}

// In this form a bound keeps NaN, and is one instruction on x86.
Lanes at_least(Lanes x, double bound) { return select(x < bound, x.real(bound), x); }
Lanes at_most(Lanes x, double bound) { return select(x > bound, x.real(bound), x); }

/// Horner's rule. The constant term comes first.
Lanes polynomial(Lanes x, llvm::ArrayRef<double> coefficients) {
  Lanes sum = x.real(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back())) {
    sum = multiply_add(sum, x, x.real(coefficient));
  }
  return sum;
}

/// 2^n, for integers from -126 to 127.
Lanes power_of_two(Lanes n) { return ((n + n.integer(kExponentBias)) << kFractionBits).as_real(); }

/// e^x as 2^exponent * (1 + excess). If x is NaN then so is `excess`, and `exponent` is arbitrary.
struct Exponential {
  Lanes exponent;
  Lanes excess;
};

/// Writes x = n ln 2 + r, with |r| <= ln 2 / 2, for x between the underflow and overflow bounds.
Exponential split_exponential(Lanes x) {
  // Floats near this number lie 1 apart, so adding it rounds to an integer, kept in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const Lanes rounded = multiply_add(x, x.real(std::numbers::log2e), x.real(kRounder));
  const Lanes n = rounded - kRounder;
  const Lanes r = multiply_add(n, x.real(-kLn2Low), multiply_add(n, x.real(-kLn2High), x));
  // Taylor's series of e^r - 1. The first term left out, r^8 / 8!, is below 2e-8 of the sum.
  const Lanes tail = polynomial(r, {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040});
  return {.exponent = rounded.bits() - x.integer(std::bit_cast<int32_t>(kRounder)),
          .excess = multiply_add(r * r, tail, r)};
}

/// e^x, for x no greater than the overflow bound.
Lanes exp_up_to_overflow(Lanes x) {
  const auto [n, excess] = split_exponential(at_least(x, kExpUnderflow));
  // 2^n may not be a normal float, but its halves are. Only the last product rounds.
  const Lanes half = n >> 1;
  const Lanes scale = power_of_two(half);
  return multiply_add(excess, scale, scale) * power_of_two(n - half);
}

/// scale * (1 + excess) - offset, in the order that keeps the digits of a small excess.
Lanes scaled_minus(Lanes scale, Lanes excess, double offset) {
  return multiply_add(scale, excess, scale - offset);
}

}  // namespace

Value emit_exp(ArithBuilder& b, Value input) {
  return exp_up_to_overflow(at_most({&b, input}, kExpOverflow)).value;
}

Value emit_expm1(ArithBuilder& b, Value input) {
  const Lanes x{&b, input};
  const auto [n, excess] = split_exponential(at_most(at_least(x, -kExpNegligible), kExpOverflow));
  // n reaches 128, where 2^n overflows before the result does.
  const Lanes half = scaled_minus(power_of_two(n - x.integer(1)), excess, 0.5);
  // Halving would lose the last bit of a subnormal, and the sum the sign of a zero.
  return select(magnitude(x) < 0x1p-25, x, half + half).value;
}

Value emit_log(ArithBuilder& b, Value input) {
  const Lanes x{&b, input};
  const Value subnormal = x < Limits::min();
  const Lanes bits = select(subnormal, x * x.real(1 << kFractionBits), x).bits();

  // x = 2^n (1 + f), where 1 + f is within a factor of sqrt 2 of 1.
  constexpr auto kLeastMantissa = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  const Lanes exponent = (bits - x.integer(kLeastMantissa)) >> kFractionBits;
  const Lanes f = (bits - (exponent << kFractionBits)).as_real() - 1;
  const Lanes n = x.make<arith::SIToFPOp>(x.type(), exponent.value) -
                  select(subnormal, x.real(kFractionBits), x.real(0));

  // With s = f / (2 + f), log(1 + f) = 2 atanh s = 2s + 2s^3 / 3 + ..., and |s| < 0.172 makes five
  // terms good to 2e-9. Writing 2s as f - s f leaves the rounding of s in a small correction.
  const Lanes s = f / (f + 2);
  const Lanes z = s * s;
  const Lanes tail = polynomial(z, {2. / 3, 2. / 5, 2. / 7, 2. / 9});
  const Lanes log_mantissa = multiply_add(s, multiply_add(z, tail, -f), f);
  const Lanes sum =
      multiply_add(n, x.real(kLn2High), multiply_add(n, x.real(kLn2Low), log_mantissa));

  const Lanes not_positive = select(compare(arith::CmpFPredicate::OEQ, x, 0),
                                    x.real(-Limits::infinity()), x.real(Limits::quiet_NaN()));
  return select(x > 0, select(x < Limits::infinity(), sum, x), not_positive).value;
}

Value emit_tanh(ArithBuilder& b, Value input) {
  // tanh |x| = t / (t + 2) with t = e^2|x| - 1, in which nothing cancels.
  const Lanes x = magnitude({&b, input});
  const auto [n, excess] = split_exponential(at_most(x + x, kExpNegligible));
  const Lanes t = scaled_minus(power_of_two(n), excess, 1);
  return b.make<mlir::math::CopySignOp>((t / (t + 2)).value, input);
}

Value emit_sigmoid(ArithBuilder& b, Value input) {
  // 1 / (1 + e^-x) = e^x / (1 + e^x). Each side of 0 takes the form that cannot overflow.
  const Lanes x{&b, input};
  const Lanes e = exp_up_to_overflow(-magnitude(x));
  return (select(x < 0, e, x.real(1)) / (e + 1)).value;
}

}  // namespace abele::passes::codegen
