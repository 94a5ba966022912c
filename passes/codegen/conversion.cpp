#include "passes/codegen/conversion.h"

#include <cmath>
#include <cstdint>
#include <limits>

#include "llvm/ADT/APSInt.h"

namespace abele::passes::codegen {
namespace {

namespace arith = mlir::arith;
using llvm::APFloat;
using mlir::Type;

/// The codes of a narrow float.
struct NarrowFormat {
  explicit NarrowFormat(Type element)
      : NarrowFormat(mlir::cast<mlir::FloatType>(element).getFloatSemantics()) {}

  explicit NarrowFormat(const llvm::fltSemantics& semantics)
      : width(static_cast<int>(APFloat::semanticsSizeInBits(semantics))),
        fraction_bits(static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1),
        exponent_bias(1 - APFloat::semanticsMinExponent(semantics)),
        sign(int64_t{1} << (width - 1)),
        largest(code_of(APFloat::getLargest(semantics))),
        nan(code_of(APFloat::getQNaN(semantics))) {}

  static int64_t code_of(const APFloat& number) {
    return static_cast<int64_t>(number.bitcastToAPInt().getZExtValue());
  }

  /// The code after the largest number's is infinity or, without one, NaN.
  int64_t overflow() const { return largest + 1; }
  bool has_infinity() const { return overflow() != nan; }
  bool has_negative_zero() const { return nan != sign; }
  double least_subnormal() const { return std::ldexp(1.0, 1 - exponent_bias - fraction_bits); }

  int width;
  int fraction_bits;
  int exponent_bias;
  int64_t sign;
  int64_t largest;
  int64_t nan;
};

/// The float32 with the same value as each code.
Lanes decode(Lanes narrow, Type element) {
  ArithBuilder& b = narrow.builder();
  if (element.isF16() && b.has_float16_casts()) {
    return narrow.cast<arith::BitcastOp>(element).cast<arith::ExtFOp>(b.getF32Type());
  }
  const NarrowFormat format(element);
  const Lanes code = narrow.cast<arith::ExtUIOp>(b.getI32Type());
  const int shift = code.fraction_bits() - format.fraction_bits;
  if (element.isBF16()) return (code << shift).as_real();

  using Limits = std::numeric_limits<double>;
  const Lanes size = code & (format.sign - 1);
  const int rebias = (code.exponent_bias() - format.exponent_bias) << code.fraction_bits();
  Lanes number =
      select(size < (1 << format.fraction_bits), size.to_real() * format.least_subnormal(),
             ((size << shift) + rebias).as_real());
  if (format.has_infinity()) {
    number = select(equal(size, format.overflow()), Limits::infinity(), number);
  }
  const Lanes is_nan = format.has_negative_zero()
                           ? size > (format.has_infinity() ? format.overflow() : format.largest)
                           : equal(code, format.nan);
  number = select(is_nan, Limits::quiet_NaN(), number);
  return (number.bits() | ((code ^ size) << (code.width() - format.width))).as_real();
}

/// The code nearest to each float32 or float64.
Lanes encode(Lanes x, Type element) {
  ArithBuilder& b = x.builder();
  if (element.isF16() && x.width() == 32 && b.has_float16_casts()) {
    return x.cast<arith::TruncFOp>(element).bits();
  }
  const NarrowFormat format(element);
  const int shift = x.fraction_bits() - format.fraction_bits;
  const Lanes size = magnitude(x);
  const Lanes bits = size.bits();
  // Adding just under half, and the last bit that stays, sends ties to even.
  Lanes code = (bits + ((int64_t{1} << (shift - 1)) - 1) + ((bits >> shift) & 1)) >> shift;

  // From float32 to bfloat16 the exponents agree, and that is all.
  if (const int rebias = x.exponent_bias() - format.exponent_bias; rebias != 0) {
    // Floats near this number lie a subnormal apart.
    const Lanes rounder = x.like(std::ldexp(format.least_subnormal(), x.fraction_bits()));
    code = select(size < std::ldexp(1.0, 1 - format.exponent_bias),
                  (size + rounder).bits() - rounder.bits(),
                  at_most(code - (rebias << format.fraction_bits), format.overflow()));
  }
  code = select(unequal(x, x), format.nan, code);

  const Lanes with_sign = code | ((x.bits() >> (x.width() - format.width)) & format.sign);
  return (format.has_negative_zero() ? with_sign : select(equal(code, 0), 0, with_sign))
      .cast<arith::TruncIOp>(register_type(element));
}

Lanes integer_to_float(Lanes x, Type from, Type to) {
  return ir::is_unsigned(from) ? x.cast<arith::UIToFPOp>(to) : x.cast<arith::SIToFPOp>(to);
}

/// A float that rounds to the same `narrow` float as the integer does.
Lanes integer_for_rounding(Lanes x, Type from, Type narrow) {
  ArithBuilder& b = x.builder();
  // An integer that float32 cannot hold overflows every narrow type but bfloat16.
  if (x.width() <= 16 || !narrow.isBF16()) return integer_to_float(x, from, b.getF32Type());
  const Lanes nearest = integer_to_float(x, from, b.getF64Type());
  if (x.width() == 32) return nearest;
  // The bits that float64 may lack leave a mark in the next, so that no tie arises from their loss.
  constexpr int64_t kLost = (1 << 11) - 1;
  const Lanes marked = (x | ((x & kLost) + kLost)) & ~kLost;
  return select(magnitude(nearest) < 0x1p53, nearest,
                integer_to_float(marked, from, b.getF64Type()));
}

/// LLVM's saturating conversions would do, but on x86 they work one lane at a time.
Lanes float_to_integer(Lanes x, Type to) {
  const unsigned width = to.getIntOrFloatBitWidth();
  const bool is_unsigned = ir::is_unsigned(to);
  const llvm::APSInt greatest = llvm::APSInt::getMaxValue(width, is_unsigned);
  // The greatest integer may not be a float, but the power of two after it is.
  const double past_greatest = std::ldexp(1.0, static_cast<int>(greatest.getActiveBits()));
  // NaN is neither below nor above the bound, so it becomes 0.
  const Lanes in_range =
      select(x < past_greatest, at_least(x, is_unsigned ? 0 : -past_greatest), x.like(0));
  const Lanes truncated = is_unsigned ? in_range.cast<arith::FPToUIOp>(register_type(to))
                                      : in_range.cast<arith::FPToSIOp>(to);
  return select(compare(ir::Comparison::ge, x, x.like(past_greatest)), greatest.getZExtValue(),
                truncated);
}

}  // namespace

Lanes emit_convert(Lanes x, Type from, Type to) {
  if (from == to) return x;
  if (ir::is_narrow_float(from)) return emit_convert(decode(x, from), x.builder().getF32Type(), to);
  if (ir::is_narrow_float(to)) {
    return encode(x.is_float() ? x : integer_for_rounding(x, from, to), to);
  }
  if (ir::is_bool(to)) return unequal(x, 0);

  const bool shrinks = to.getIntOrFloatBitWidth() < from.getIntOrFloatBitWidth();
  if (x.is_float()) {
    if (!ir::is_float(to)) return float_to_integer(x, to);
    return shrinks ? x.cast<arith::TruncFOp>(to) : x.cast<arith::ExtFOp>(to);
  }
  if (ir::is_float(to)) return integer_to_float(x, from, to);
  const Type word = register_type(to);
  if (shrinks) return x.cast<arith::TruncIOp>(word);
  return ir::is_unsigned(from) ? x.cast<arith::ExtUIOp>(word) : x.cast<arith::ExtSIOp>(word);
}

}  // namespace abele::passes::codegen
