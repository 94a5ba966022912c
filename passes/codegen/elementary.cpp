// The exponential, the logarithm, and the functions that are built on them.

#include "passes/codegen/elementary.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace abele::passes::codegen {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// What differs between float32 and float64.
struct Precision {
  /// ln 2 in two parts. The first is short, so its product with any exponent is exact without FMA.
  double ln2_high;
  double ln2_low;
  /// Beyond these, e^x rounds to 0 and to infinity.
  double exp_underflow;
  double exp_overflow;
  /// From here on, e^-x is lost beside 1.
  double exp_negligible;
  /// Below this, x^2 is lost beside x.
  double tiny;
  /// The last powers of Taylor's series for exp and for atanh. The next term is below 0.4 ulp.
  int exp_degree;
  int atanh_degree;
  /// From here on, erf x rounds to 1.
  double erf_saturation;
  /// Minimax fits of erf(x) / x - 1 in x^2 below 1, and of log erfc(x) in x - 1 above. Each is
  /// weighted by its effect on erf, and good to 0.1 ulp of that.
  llvm::ArrayRef<double> erf_near;
  llvm::ArrayRef<double> erf_far;
};

// clang-format off
constexpr double kErfNear32[] = {
    0.12837917, -0.37612626, 0.112835854, -0.026853811, 0.0051883273, -0.00080101914, 7.853854e-05};
constexpr double kErfFar32[] = {
    -1.8496056, -2.638966, -0.84312755, -0.041458637, 0.009810673, -0.0017605087, 0.00016667928};
constexpr double kErfNear64[] = {
    0.1283791670955126, -0.3761263890318375, 0.11283791670954857, -0.026866170645072893,
    0.005223977624780864, -0.0008548326978742152, 0.00012055331036901129, -1.492559350698783e-05,
    1.6460972819311816e-06, -1.6350025252514475e-07, 1.465788007095652e-08, -1.13656669257668e-09,
    5.945263479613622e-11};
constexpr double kErfFar64[] = {
    -1.8496055099332482, -2.638967514234767, -0.843107256359903, -0.04156109801453296,
    0.010033825063135613, -0.00197790046302848, 0.00023731329696705426, 2.6305192409457616e-05,
    -2.7216563403796407e-05, 9.696455194100793e-06, -2.1579703054167145e-06, 2.2457785150136767e-07,
    4.7073460211967356e-08, -2.9042107380308103e-08, 7.311762422056804e-09, -1.0976748443847447e-09,
    9.524762690932837e-11, -3.692083333438545e-12};
// clang-format on

constexpr Precision kFloat32{.ln2_high = 0x1.62e4p-1,
                             .ln2_low = 0x1.7f7d1cp-20,
                             .exp_underflow = -104,
                             .exp_overflow = 89,
                             .exp_negligible = 20,
                             .tiny = 0x1p-25,
                             .exp_degree = 7,
                             .atanh_degree = 9,
                             .erf_saturation = 4,
                             .erf_near = kErfNear32,
                             .erf_far = kErfFar32};

constexpr Precision kFloat64{.ln2_high = 0x1.62e42feep-1,
                             .ln2_low = 0x1.a39ef35793c76p-33,
                             .exp_underflow = -746,
                             .exp_overflow = 710,
                             .exp_negligible = 40,
                             .tiny = 0x1p-54,
                             .exp_degree = 13,
                             .atanh_degree = 21,
                             .erf_saturation = 6,
                             .erf_near = kErfNear64,
                             .erf_far = kErfFar64};

const Precision& precision_of(Lanes x) { return *x.by_width(&kFloat32, &kFloat64); }

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// x as `exponent` ln 2 + `rest` - `multiple` ln2_low, where |rest| is at most about ln 2 / 2.
struct Reduced {
  /// The same whole number, as an integer and as a float.
  Lanes exponent;
  Lanes multiple;
  Lanes rest;
};

/// For x between the underflow and overflow bounds. No step rounds the rest.
Reduced reduce_by_ln2(Lanes x) {
  const Lanes rounder = rounder_for(x);
  const Lanes rounded = multiply_add(x, std::numbers::log2e, rounder);
  const Lanes n = rounded - rounder;
  return {.exponent = rounded.bits() - rounder.bits(),
          .multiple = n,
          .rest = multiply_add(n, -precision_of(x).ln2_high, x)};
}

/// (e^r - 1 - r) / r^2.
Lanes exp_tail(Lanes r) { return polynomial(r, inverse_factorials(2, precision_of(r).exp_degree)); }

/// e^x as 2^exponent * (1 + excess). If x is NaN then so is `excess`, and `exponent` is arbitrary.
struct Exponential {
  Lanes exponent;
  Lanes excess;
};

Exponential split_exponential(Lanes x) {
  const auto [exponent, n, rest] = reduce_by_ln2(x);
  const Lanes r = multiply_add(n, -precision_of(x).ln2_low, rest);
  return {.exponent = exponent, .excess = multiply_add(r * r, exp_tail(r), r)};
}

/// e^x, for x no greater than the overflow bound.
Lanes exp_up_to_overflow(Lanes x) {
  // A product that underflows is many times slower, and a masked softmax would make half its lanes
  // do so.
  const Lanes vanishes = x < precision_of(x).exp_underflow;
  const auto [n, excess] = split_exponential(select(vanishes, 0, x));
  // 2^n may not be a normal float, but its halves are. Only the last product rounds.
  const Lanes half = shift_down(n, 1);
  const Lanes scale = power_of_two(half);
  return select(vanishes, 0, multiply_add(excess, scale, scale) * power_of_two(n - half));
}

/// scale * (1 + excess) - offset, in the order that keeps the digits of a small excess.
Lanes scaled_minus(Lanes scale, Lanes excess, double offset) {
  return multiply_add(scale, excess, scale - offset);
}

//===----------------------------------------------------------------------===//
// Logarithms
//===----------------------------------------------------------------------===//

/// A positive x as 2^exponent (1 + excess), where 1 + excess is within a factor of sqrt 2 of 1.
struct Mantissa {
  /// As a float.
  Lanes exponent;
  Lanes excess;
};

Mantissa split_mantissa(Lanes x) {
  const int shift = x.fraction_bits();
  const Lanes subnormal = x < std::ldexp(1.0, 1 - x.exponent_bias());
  const Lanes bits = select(subnormal, x * std::ldexp(1.0, shift), x).bits();
  const Lanes exponent = shift_down(bits - x.like(std::numbers::sqrt2 / 2).bits(), shift);
  return {.exponent = exponent.to_real() - select(subnormal, shift, x.like(0)),
          .excess = (bits - (exponent << shift)).as_real() - 1};
}

/// The terms of 2 atanh s = 2s + 2s^3 / 3 + ... from the power `first` to `last`, over s^first.
Lanes atanh_terms(Lanes s_squared, int first, int last) {
  llvm::SmallVector<double> coefficients;
  for (int power = first; power <= last; power += 2) coefficients.push_back(2.0 / power);
  return polynomial(s_squared, coefficients);
}

/// log(1 + f), for the excess of a mantissa.
Lanes log_mantissa(Lanes f) {
  // That is 2 atanh s, with s = f / (2 + f) and |s| < 0.172. Writing 2s as f - s f leaves the
  // rounding of s in a small correction.
  const Lanes s = f / (f + 2);
  const Lanes z = s * s;
  return multiply_add(s, multiply_add(z, atanh_terms(z, 3, precision_of(f).atanh_degree), -f), f);
}

Lanes add_ln2_times(Lanes n, Lanes addend) {
  const Precision& precision = precision_of(n);
  return multiply_add(n, precision.ln2_high, multiply_add(n, precision.ln2_low, addend));
}

/// `logarithm` where x is positive and finite, and the special values elsewhere.
Lanes complete_logarithm(Lanes x, Lanes logarithm) {
  return select(x > 0, select(x < kInfinity, logarithm, x),
                select(equal(x, 0), -kInfinity, x.like(kNan)));
}

//===----------------------------------------------------------------------===//
// Powers
//===----------------------------------------------------------------------===//
// x^y = e^(y log x), where the exponential magnifies the error of its argument up to 745 times. So
// float32 works in float64, and float64 in pairs.

/// The sum of two float64, the second of which holds what the first has no room for.
struct Pair {
  Lanes high;
  Lanes low;
};

/// Knuth's two-sum.
Pair exact_sum(Lanes x, Lanes y) {
  const Lanes sum = x + y;
  const Lanes share_of_y = sum - x;
  return {sum, (x - (sum - share_of_y)) + (y - share_of_y)};
}

Pair exact_product(Lanes x, Lanes y) {
  const Lanes product = x * y;
  if (x.builder().has_fma()) return {product, multiply_add(x, y, -product)};
  // Dekker's product of halves. Splitting by a mask cannot overflow.
  const auto halves = [](Lanes whole) -> Pair {
    const Lanes high = (whole.bits() & -(int64_t{1} << 27)).as_real();
    return {high, whole - high};
  };
  const auto [a, b] = halves(x);
  const auto [c, d] = halves(y);
  return {product, a * c - product + a * d + b * c + b * d};
}

Pair operator+(Pair x, Pair y) {
  const auto [high, low] = exact_sum(x.high, y.high);
  return {high, low + (x.low + y.low)};
}

Pair operator*(Pair x, Lanes y) {
  const auto [high, low] = exact_product(x.high, y);
  return {high, multiply_add(x.low, y, low)};
}

Pair operator*(Pair x, Pair y) {
  const auto [high, low] = x * y.high;
  return {high, multiply_add(x.high, y.low, low)};
}

/// log x to about 64 bits.
Pair precise_log(Lanes x) {
  const auto [n, f] = split_mantissa(x);
  const Pair divisor = exact_sum(f, x.like(2));
  const Lanes quotient = f / divisor.high;
  const Pair dividend = divisor * quotient;
  const Pair s{quotient, (f - dividend.high - dividend.low) / divisor.high};

  const Pair z = s * s;
  const Pair two_thirds{x.like(2.0 / 3), x.like(0x1.5555555555555p-55)};
  const Pair tail = two_thirds + z * atanh_terms(z.high, 5, kFloat64.atanh_degree + 4);
  const Pair sum = Pair{n * kFloat64.ln2_high, n * kFloat64.ln2_low} +
                   (Pair{s.high * 2, s.low * 2} + s * z * tail);
  const auto [high, low] = exact_sum(sum.high, sum.low);
  return {complete_logarithm(x, high), low};
}

/// e^x with one rounding that matters, so that a power which float64 can hold comes out exactly.
Lanes precise_exp(Pair x) {
  const Lanes bounded = at_most(at_least(x.high, kFloat64.exp_underflow), kFloat64.exp_overflow);
  const Lanes low = select(equal(bounded, x.high), x.low, bounded.like(0));
  const auto [exponent, n, rest] = reduce_by_ln2(bounded);
  const Pair r = exact_sum(rest, multiply_add(n, -kFloat64.ln2_low, low));
  const Pair linear = exact_sum(rest.like(1), r.high);
  const Lanes correction = multiply_add(r.low, linear.high, linear.low);
  const Lanes mantissa = linear.high + multiply_add(r.high * r.high, exp_tail(r.high), correction);
  const Lanes half = shift_down(exponent, 1);
  return mantissa * power_of_two(half) * power_of_two(exponent - half);
}

/// x^y for an x that is not negative.
Lanes power_of_magnitude(Lanes x, Lanes y) {
  if (x.width() == 64) return precise_exp(precise_log(x) * y);
  ArithBuilder& b = x.builder();
  const auto widened = [&](Lanes narrow) {
    return narrow.cast<mlir::arith::ExtFOp>(b.getF64Type());
  };
  return emit_exp(emit_log(widened(x)) * widened(y)).cast<mlir::arith::TruncFOp>(b.getF32Type());
}

}  // namespace

Lanes emit_exp(Lanes x) { return exp_up_to_overflow(at_most(x, precision_of(x).exp_overflow)); }

Lanes emit_expm1(Lanes x) {
  const Precision& precision = precision_of(x);
  const auto [n, excess] =
      split_exponential(at_most(at_least(x, -precision.exp_negligible), precision.exp_overflow));
  // 2^n overflows before the result does.
  const Lanes half = scaled_minus(power_of_two(n - 1), excess, 0.5);
  // Halving would lose the last bit of a subnormal, and the sum the sign of a zero.
  return select(magnitude(x) < precision.tiny, x, half + half);
}

Lanes emit_tanh(Lanes x) {
  // tanh |x| = t / (t + 2) with t = e^2|x| - 1, in which nothing cancels.
  const Lanes size = magnitude(x);
  const auto [n, excess] = split_exponential(at_most(size + size, precision_of(x).exp_negligible));
  const Lanes t = scaled_minus(power_of_two(n), excess, 1);
  return copy_sign(t / (t + 2), x);
}

Lanes emit_sigmoid(Lanes x) {
  // 1 / (1 + e^-x) = e^x / (1 + e^x). Each side of 0 takes the form that cannot overflow.
  const Lanes e = exp_up_to_overflow(-magnitude(x));
  return select(x < 0, e, x.like(1)) / (e + 1);
}

Lanes emit_erf(Lanes x) {
  const Precision& precision = precision_of(x);
  const Lanes size = at_most(magnitude(x), precision.erf_saturation);
  const Lanes near = multiply_add(size, polynomial(size * size, precision.erf_near), size);
  const auto [n, excess] = split_exponential(polynomial(size - 1, precision.erf_far));
  const Lanes far = -scaled_minus(power_of_two(n), excess, 1);
  return copy_sign(select(size < 1, near, far), x);
}

Lanes emit_log(Lanes x) {
  const auto [n, f] = split_mantissa(x);
  return complete_logarithm(x, add_ln2_times(n, log_mantissa(f)));
}

Lanes emit_log1p(Lanes x) {
  const Lanes sum = x + 1;
  const auto [n, f] = split_mantissa(sum);
  // What the sum lost of x, times the slope of the logarithm there.
  const Lanes correction = (x - (sum - 1)) / sum;
  const Lanes logarithm = complete_logarithm(sum, add_ln2_times(n, log_mantissa(f) + correction));
  return select(magnitude(x) < precision_of(x).tiny, x, logarithm);
}

Lanes emit_log2(Lanes x) {
  const auto [n, f] = split_mantissa(x);
  return complete_logarithm(x, multiply_add(log_mantissa(f), std::numbers::log2e, n));
}

Lanes emit_pow(Lanes x, Lanes y) {
  const Lanes base = magnitude(x);
  // These give 1 even beside an infinity or NaN.
  const Lanes size = select(equal(y, 0) | equal(base, 1), 1, power_of_magnitude(base, y));
  const Lanes whole = emit_round(y);
  const Lanes half = y * 0.5;
  const Lanes is_odd = equal(whole, y) & unequal(emit_round(half), half);
  const Lanes is_complex = (x < 0) & (base < kInfinity) & unequal(whole, y);
  return select(is_complex, kNan, select(is_odd, copy_sign(size, x), size));
}

}  // namespace abele::passes::codegen
