#include "abele/ops/random.h"

#include <array>
#include <cmath>
#include <numbers>

#include "frontend/ops/arrays.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::OpBuilder;
using ir::Term;

/// Each seed is a tensor with ops of its own.
constexpr std::int64_t kMostSeeds = 65536;
constexpr int kWordBits = 32;

using Words = std::array<Term, 2>;

template <typename Shift>
Term shifted(Term word, int count) {
  ir::Builder& b = word.builder();
  return b.make<Shift>(word, b.constant_like(word, count));
}

Term rotated(Term word, int count) {
  const Term high = shifted<ir::ShlOp>(word, count);
  return word.builder().make<ir::XorOp>(high, shifted<ir::ShrOp>(word, kWordBits - count));
}

/// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", with 20 rounds.
Words threefry(ir::Builder& b, const Words& key, const Words& counter) {
  constexpr int kRounds = 20;
  constexpr int kRoundsPerKey = 4;
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  constexpr std::uint32_t kParity = 0x1BD11BDA;

  const Term mixed = b.make<ir::XorOp>(key[0], key[1]);
  const std::array keys{key[0], key[1], b.make<ir::XorOp>(mixed, b.constant_like(mixed, kParity))};
  Words x{counter[0] + keys[0], counter[1] + keys[1]};
  for (int round = 1; round <= kRounds; ++round) {
    x[0] = x[0] + x[1];
    x[1] = b.make<ir::XorOp>(rotated(x[1], kRotations[(round - 1) % kRotations.size()]), x[0]);
    if (round % kRoundsPerKey != 0) continue;
    const int injection = round / kRoundsPerKey;
    x[0] = x[0] + keys[injection % keys.size()];
    x[1] = x[1] + keys[(injection + 1) % keys.size()];
    x[1] = x[1] + static_cast<double>(injection);
  }
  return x;
}

/// 64 random bits for each element of `shape`.
Words random_words(OpBuilder& b, const Tensor& seed, const Shape& shape) {
  const Term key = b.use(seed);
  if (seed.spec() != TensorSpec{{2}, uint32}) {
    b.fail<ValueError>("a seed must be uint32[2], got {0}", describe(key));
  }
  const ir::TensorType counters = b.type(shape, uint64);
  const Term index =
      b.reshape(b.iota(counters.getNumElements(), 0, counters.getElementType()), shape);
  const auto key_word = [&](std::int64_t i) {
    return b.broadcast_to(b.reshape(b.slice_axis(key, 0, i, 1), {}), shape);
  };
  const Words counter{detail::typed_as(index, key),
                      detail::typed_as(shifted<ir::ShrOp>(index, kWordBits), key)};
  return threefry(b, {key_word(0), key_word(1)}, counter);
}

/// Evenly spaced in [0, 1), with all the bits that `real` holds exactly.
Term unit_interval(const Words& words, mlir::Type real) {
  const auto leading = [&](Term word, int bits, int exponent) {
    const Term kept = shifted<ir::ShrOp>(word, kWordBits - bits);
    return word.builder().convert(kept, real) * std::ldexp(1.0, exponent);
  };
  if (real.isF32()) return leading(words[0], 24, -24);
  const Term high = leading(words[0], kWordBits, -kWordBits);
  return high + leading(words[1], 21, -53);
}

mlir::FloatType float_type(OpBuilder& b, DType dtype) {
  const mlir::Type element = b.type({}, dtype).getElementType();
  if (!detail::is_wider_than_float8(dtype)) {
    b.fail<TypeError>("expected a float dtype of 16 bits or more, got {0}", name_of(dtype));
  }
  return mlir::cast<mlir::FloatType>(element);
}

double rounded(double number, mlir::FloatType type, llvm::RoundingMode direction) {
  llvm::APFloat value(number);
  bool inexact = false;
  value.convert(type.getFloatSemantics(), direction, &inexact);
  return value.convertToDouble();
}

Tensor drop(OpBuilder& b, const Tensor& t, const Tensor& seed, const Shape& shape, double ratio) {
  const Term input = detail::use_real(b, t);
  if (!(ratio >= 0 && ratio < 1)) {
    b.reject<ValueError>("the probability must lie in [0, 1), got {0}", describe(ratio));
  }
  const Term bits = random_words(b, seed, shape)[0];
  const Term survives = b.compare(ir::Comparison::ge, bits, std::ldexp(ratio, kWordBits));
  const Term kept = detail::arrays::stretched(b, "the mask", survives, t.shape());
  return b.finish(detail::typed_as(b.mask(kept, detail::floating(input) / (1 - ratio)), input));
}

}  // namespace

Tensor dropout(const Tensor& t, const Tensor& seed_tensor, double p, Location where) {
  OpBuilder b("dropout", where);
  return drop(b, t, seed_tensor, t.shape(), p);
}

Tensor shaped_dropout(const Tensor& t, const Tensor& seed_tensor, const Shape& shape, double ratio,
                      Location where) {
  OpBuilder b("shaped_dropout", where);
  return drop(b, t, seed_tensor, shape, ratio);
}

Tensor random_uniform(const Tensor& seed_tensor, const Shape& shape, const UniformOptions& options,
                      Location where) {
  OpBuilder b("random_uniform", where);
  const mlir::FloatType element = float_type(b, options.dtype);
  const double low = options.low;
  const double high = options.high;
  if (!std::isfinite(low) || !std::isfinite(high) || low > high) {
    b.fail<ValueError>("[{0}, {1}) is not a finite range", describe(low), describe(high));
  }
  const Term unit = unit_interval(random_words(b, seed_tensor, shape), detail::widened(element));
  // Unlike high - low, this cannot overflow.
  const Term from_low = (1.0 - unit) * low;
  const Term value = from_low + unit * high;
  // Rounding must not leave the range.
  const double most = rounded(std::nextafter(high, low), element, llvm::APFloat::rmTowardNegative);
  const double least = rounded(low, element, llvm::APFloat::rmTowardPositive);
  const Term capped = b.make<ir::MinOp>(value, b.constant_like(value, most));
  return b.finish(b.convert(b.make<ir::MaxOp>(capped, b.constant_like(value, least)), element));
}

Tensor random_normal(const Tensor& seed_tensor, const Shape& shape, const NormalOptions& options,
                     Location where) {
  OpBuilder b("random_normal", where);
  const mlir::FloatType element = float_type(b, options.dtype);
  if (!(options.std >= 0)) {
    b.fail<ValueError>("std must not be negative, got {0}", describe(options.std));
  }
  const Words words = random_words(b, seed_tensor, shape);
  const auto above_zero = [&](Term word) {
    return (b.convert(word, detail::widened(element)) + 0.5) * std::ldexp(1.0, -kWordBits);
  };
  // The Box-Muller transform.
  const Term radius = b.make<ir::SqrtOp>(-2.0 * b.make<ir::LogOp>(above_zero(words[0])));
  const Term normal = radius * b.make<ir::CosOp>(above_zero(words[1]) * (2 * std::numbers::pi));
  return b.finish(b.convert(normal * options.std + options.mean, element));
}

std::vector<Tensor> split_random_seed(const Tensor& seed, std::int64_t n, Location where) {
  OpBuilder b("split_random_seed", where);
  if (n < 1 || n > kMostSeeds) b.fail<ValueError>("n must lie in [1, {0}], got {1}", kMostSeeds, n);
  const Words words = random_words(b, seed, {n, 1});
  const Term pairs = b.concat({words[0], words[1]}, 1);
  std::vector<Tensor> seeds;
  seeds.reserve(n);
  for (const std::int64_t i : llvm::seq(n)) {
    seeds.push_back(b.finish(b.reshape(b.slice_axis(pairs, 0, i, 1), 2)));
  }
  return seeds;
}

}  // namespace abele::ops
