// The sine and the cosine: |x| is reduced by quarter turns, and the rest goes to Taylor's series.

#include <bit>
#include <limits>
#include <numbers>

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/codegen/elementary.h"

namespace abele::passes::codegen {
namespace {

namespace arith = mlir::arith;

/// What differs between float32 and float64.
struct Precision {
  /// pi / 2 in parts. Up to the limit, the products of the first two with a count of quarter turns
  /// are exact without FMA.
  double quarter_turn[3];
  double limit;
  /// The last powers of the series. The next terms are below 0.1 ulp.
  int sin_degree;
  int cos_degree;
};

constexpr Precision kFloat32{.quarter_turn = {0x1.92p0, 0x1.fb4p-12, 0x1.4442d2p-24},
                             .limit = 0x1p13,
                             .sin_degree = 9,
                             .cos_degree = 10};

constexpr Precision kFloat64{
    .quarter_turn = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69},
    .limit = 0x1p20,
    .sin_degree = 17,
    .cos_degree = 16};

/// The bits of 1 / (2 pi). The first word is its whole part.
constexpr uint64_t kTurnsPerRadian[] = {
    0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
    0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf,
    0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e,
    0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742};

const Precision& precision_of(Lanes x) { return *x.by_width(&kFloat32, &kFloat64); }

/// A count of quarter turns, of which only the last two bits are right, and up to about pi / 4
/// more.
struct Angle {
  Lanes quarters;
  Lanes rest;
};

/// Cody and Waite's reduction.
Angle reduce_moderate(Lanes x) {
  const Lanes rounder = rounder_for(x);
  const Lanes rounded = multiply_add(x, 2 / std::numbers::pi, rounder);
  const Lanes n = rounded - rounder;
  for (const double part : precision_of(x).quarter_turn) x = multiply_add(n, -part, x);
  return {rounded.bits(), x};
}

/// The 128 bits of `kTurnsPerRadian` from bit `first`, which is at most `limit`.
std::pair<Lanes, Lanes> read_window(Lanes first, int limit) {
  constexpr size_t kWordsTouched = 3;
  const auto last_word = static_cast<size_t>(limit / 64);
  llvm::SmallVector<Lanes> words;
  for (const uint64_t word : llvm::ArrayRef(kTurnsPerRadian, last_word + kWordsTouched)) {
    words.push_back(first.like(word));
  }
  // A barrel shifter picks the words, since each lane needs its own.
  for (size_t step = std::bit_floor(last_word); step != 0; step /= 2) {
    const Lanes moves = unequal(first & (64 * step), 0);
    for (size_t i = 0; i + step < words.size(); ++i) {
      words[i] = select(moves, words[i + step], words[i]);
    }
    words.truncate(kWordsTouched + step - 1);
  }
  const Lanes shift = first & 63;
  const auto aligned = [&](size_t i) {
    return (words[i] << shift) | ((words[i + 1] >> 1) >> (shift ^ 63));
  };
  return {aligned(0), aligned(1)};
}

/// The upper half of the 128-bit product, less at most 2.
Lanes high_product(Lanes x, Lanes y) {
  constexpr uint64_t kLowHalf = 0xffffffff;
  const Lanes x_high = x >> 32;
  const Lanes y_high = y >> 32;
  return x_high * y_high + ((x_high * (y & kLowHalf)) >> 32) + (((x & kLowHalf) * y_high) >> 32);
}

/// Payne and Hanek's reduction. Of x = m 2^e, the first e bits of 1 / (2 pi) make whole turns, so m
/// is multiplied only by those that follow.
Angle reduce_huge(Lanes x) {
  ArithBuilder& b = x.builder();
  const Lanes wide = x.cast<arith::ExtFOp>(b.getF64Type());
  const int shift = wide.fraction_bits();
  const int64_t leading_one = int64_t{1} << shift;
  const Lanes m = (wide.bits() & (leading_one - 1)) | leading_one;
  const Lanes e = (wide.bits() >> shift) - (wide.exponent_bias() + shift);
  const auto [high, low] = read_window(e + 64, x.exponent_bias() - shift + 64);

  // In units of 2^-64 turns.
  const Lanes phase = m * high + high_product(m, low);
  const Lanes quarters = (phase + (int64_t{1} << 61)) >> 62;
  const Lanes rest = (phase - (quarters << 62)).cast<arith::SIToFPOp>(b.getF64Type());
  return {quarters.cast<arith::TruncIOp>(b.getIntegerType(x.width())),
          (rest * (std::numbers::pi * 0x1p-63)).cast<arith::TruncFOp>(x.type().getElementType())};
}

/// For an x that is not negative. The slow reduction runs only for a vector that needs it.
Angle reduce(Lanes x) {
  ArithBuilder& b = x.builder();
  const Angle moderate = reduce_moderate(x);
  const Lanes is_huge = x > precision_of(x).limit;
  const auto yield = [&](Lanes quarters, Lanes rest) {
    mlir::scf::YieldOp::create(b, mlir::ValueRange{quarters.value(), rest.value()});
  };
  auto branch = mlir::scf::IfOp::create(
      b, mlir::TypeRange{moderate.quarters.type(), x.type()},
      b.make<mlir::vector::ReductionOp>(mlir::vector::CombiningKind::OR, is_huge.value()),
      /*withElseRegion=*/true);

  const mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(branch.elseBlock());
  yield(moderate.quarters, moderate.rest);
  b.setInsertionPointToEnd(branch.thenBlock());
  const Angle huge = reduce_huge(x);
  // The moderate reduction has already made NaN of an infinity.
  const Lanes applies = is_huge & (x < std::numeric_limits<double>::infinity());
  yield(select(applies, huge.quarters, moderate.quarters),
        select(applies, huge.rest, moderate.rest));
  return {{b, branch.getResult(0)}, {b, branch.getResult(1)}};
}

/// `x`, negated where the highest bit of `bits` is set.
Lanes flip_sign(Lanes x, Lanes bits) {
  return (x.bits() ^ (bits & (uint64_t{1} << (x.width() - 1)))).as_real();
}

Lanes sine_of(Angle angle) {
  const auto [quarters, r] = angle;
  const Precision& precision = precision_of(r);
  const Lanes z = -r * r;
  const Lanes sine =
      multiply_add(r * z, polynomial(z, inverse_factorials(3, precision.sin_degree, 2)), r);
  const Lanes cosine =
      multiply_add(z, polynomial(z, inverse_factorials(2, precision.cos_degree, 2)), 1);
  return flip_sign(select(equal(quarters & 1, 0), sine, cosine), quarters << (r.width() - 2));
}

}  // namespace

Lanes emit_sin(Lanes x) { return flip_sign(sine_of(reduce(magnitude(x))), x.bits()); }

Lanes emit_cos(Lanes x) {
  const auto [quarters, rest] = reduce(magnitude(x));
  return sine_of({quarters + 1, rest});
}

}  // namespace abele::passes::codegen
