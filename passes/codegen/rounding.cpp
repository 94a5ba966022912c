// Whole parts and remainders of floats. LLVM's own become calls into libm on some targets.

#include <cmath>
#include <limits>

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/codegen/elementary.h"
#include "passes/codegen/loops.h"

namespace abele::passes::codegen {
namespace {

namespace arith = mlir::arith;

/// A float's magnitude as a whole number of units in its last place. Both parts take 64 bits.
struct Scaled {
  Lanes units;
  /// With its bias. That of a subnormal is 1.
  Lanes exponent;
};

Scaled split(Lanes size) {
  const int shift = size.fraction_bits();
  const Lanes bits = size.bits().cast<arith::ExtUIOp>(size.builder().getI64Type());
  const Lanes exponent = at_least(bits >> shift, 1);
  return {.units = bits - ((exponent - 1) << shift), .exponent = exponent};
}

}  // namespace

Lanes emit_round(Lanes x) {
  // From here on every float is whole, so the sum loses just the fraction.
  const double whole = std::ldexp(1.0, x.fraction_bits());
  const Lanes size = magnitude(x);
  return copy_sign(select(size < whole, size + whole - whole, size), x);
}

Lanes emit_floor(Lanes x) {
  const Lanes nearest = emit_round(x);
  return nearest - select(nearest > x, 1, x.like(0));
}

Lanes emit_fmod(Lanes x, Lanes y) {
  ArithBuilder& b = x.builder();
  const int shift = x.fraction_bits();
  const Scaled dividend = split(magnitude(x));
  const Scaled divisor = split(magnitude(y));

  // Long division in the units of y, which brings down as many zeros at a time as 64 bits hold.
  const int step = 63 - shift;
  const Lanes zeros = dividend.exponent - divisor.exponent;
  const Lanes modulus = at_least(divisor.units, 1);
  const Index most(
      b, b.make<mlir::vector::ReductionOp>(mlir::vector::CombiningKind::MAXSI, zeros.value()));
  const Values left = accumulate(
      b, 0, most + 1, step, {dividend.units.value()}, [&](Index done, const Values& before) {
        const Lanes due =
            zeros - zeros.make<mlir::vector::BroadcastOp>(zeros.type(), done.value(b));
        const Lanes extended = Lanes(b, before.front()) << at_most(at_least(due, 0), step);
        return Values{apply<arith::RemUIOp>(extended, modulus).value()};
      });

  const mlir::Type word = b.getIntegerType(x.width());
  const Lanes units = Lanes(b, left.front()).cast<arith::TruncIOp>(word);
  const Lanes binade = (divisor.exponent.cast<arith::TruncIOp>(word) << shift).as_real();
  const Lanes rest =
      units.cast<arith::SIToFPOp>(x.type().getElementType()) * std::ldexp(1.0, -shift) * binade;

  using Limits = std::numeric_limits<double>;
  const Lanes is_defined = (magnitude(x) < Limits::infinity()) & (magnitude(y) > 0);
  return select(is_defined, select(magnitude(x) < magnitude(y), x, copy_sign(rest, x)),
                x.like(Limits::quiet_NaN()));
}

}  // namespace abele::passes::codegen
