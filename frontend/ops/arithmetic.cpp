#include "frontend/ops/arithmetic.h"

#include "frontend/ops/widened.h"

namespace abele::detail::arrays {
namespace {

using ir::Comparison;
using ir::Term;

Term is_negative(Term x) { return x.builder().compare(Comparison::lt, x, 0.0); }
Term is_zero(Term x) { return x.builder().compare(Comparison::eq, x, 0.0); }

/// Whether the truncating division that left `rest` rounded up.
Term rounded_up(Term rest, Term divisor) {
  ir::Builder& b = rest.builder();
  const Term above = b.compare(Comparison::gt, rest, 0.0);
  const Term below = is_negative(rest);
  return b.select(is_negative(divisor), above, below);
}

/// By repeated squaring, with one step for each bit of the exponent.
Term integer_power(Term base, Term exponent) {
  ir::Builder& b = base.builder();
  const unsigned width = ir::element_of(base).getIntOrFloatBitWidth();
  const Term one = b.constant_like(base, 1);
  const Term top = b.constant_like(base, width - 1);
  Term result = one;
  Term square = base;
  Term bits = exponent;
  for (unsigned step = 0; step < width; ++step) {
    const Term is_even = is_zero(b.make<ir::ShlOp>(bits, top));
    result = result * b.select(is_even, one, square);
    square = square * square;
    bits = b.make<ir::ShrOp>(bits, one);
  }
  // Only 1 and -1 have negative powers that do not truncate to 0, and those go by the lowest bit.
  const Term is_unit = b.compare(Comparison::eq, b.make<ir::AbsOp>(base), one);
  return b.mask(b.make<ir::OrOp>(is_unit, b.compare(Comparison::ge, exponent, 0.0)), result);
}

}  // namespace

Term floored_quotient(Term dividend, Term divisor) {
  ir::Builder& b = dividend.builder();
  const Term x = widened(dividend);
  const Term y = widened(divisor);
  const Term rest = b.make<ir::RemOp>(x, y);
  const Term excess = b.convert(rounded_up(rest, y), ir::element_of(x));
  const Term quotient = x / y;
  if (!ir::is_float(ir::element_of(x))) return quotient - excess;
  // Not floor(x / y), which is wrong where the division rounds up to a whole number.
  const Term whole = b.make<ir::RoundOp>((x - rest) / y - excess);
  const Term signed_zero = quotient * 0.0;
  const Term result = b.select(is_zero(whole), signed_zero, whole);
  return b.make<ir::DetachOp>(b.select(is_zero(y), quotient, result));
}

Term floored_remainder(Term dividend, Term divisor) {
  ir::Builder& b = dividend.builder();
  const Term y = widened(divisor);
  const Term rest = b.make<ir::RemOp>(widened(dividend), y);
  // The sum also makes a zero positive.
  const Term result = rest + b.mask(rounded_up(rest, y), y);
  if (!ir::is_float(ir::element_of(y))) return result;
  const Term with_negative_zero = -(0.0 - result);
  return b.select(is_negative(y), with_negative_zero, result);
}

Term power(Term base, Term exponent) {
  if (!ir::is_float(ir::element_of(base))) return integer_power(base, exponent);
  return base.builder().make<ir::PowOp>(base, exponent);
}

}  // namespace abele::detail::arrays
