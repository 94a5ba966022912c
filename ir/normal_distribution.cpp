#include "ir/normal_distribution.h"

#include <array>
#include <numbers>
#include <utility>
#include <vector>

#include "ir/ops.h"

namespace abele::ir {
namespace {

constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

Term bell(Term x) { return x.builder().make<ExpOp>(x * x * -0.5); }

/// The coefficients start with the constant.
Term polynomial(llvm::ArrayRef<double> coefficients, Term x) {
  Term value = x.builder().constant_like(x, coefficients.back());
  for (const double next : llvm::reverse(coefficients.drop_back())) value = value * x + next;
  return value;
}

/// The mass beyond |x| is bell(x) t P(1 - t), with t = 1 / (1 + 5|x| / 16). P is a minimax fit,
/// with a relative error of 1e-7 up to 14.5, beyond which float32 underflows.
Term in_float32(Term x) {
  static constexpr std::array kFit{0.5,           -0.776620209,  0.506932139,  -0.00921110809,
                                   -0.112841107,  -0.0435240678, 0.0779917017, -0.010708808,
                                   -0.00738665741};
  Builder& b = x.builder();
  const Term t = 1.0 / (b.make<AbsOp>(x) * 0.3125 + 1.0);
  const Term beyond = bell(x) * (t * polynomial(kFit, 1.0 - t));
  return b.select(b.compare(Comparison::lt, x, 0.0), beyond, 1.0 - beyond);
}

/// Well below 0, it is the density over -x, times Laplace's fraction 1 / (1 + u / (1 + 2u / (1 +
/// ...))) in u = 1 / x^2, here cleared of its inner divisions.
Term lower_tail(Term x) {
  constexpr int kDepth = 48;
  std::vector<double> numerator = {1};
  std::vector<double> denominator = {1};
  for (int level = kDepth; level > 0; --level) {
    std::vector<double> next = denominator;
    next.resize(std::max(next.size(), numerator.size() + 1));
    for (const auto [power, factor] : llvm::enumerate(numerator)) next[power + 1] += level * factor;
    numerator = std::exchange(denominator, std::move(next));
  }
  const Term u = 1.0 / (x * x);
  const Term above = normal_density(x) * polynomial(numerator, u);
  return above / (polynomial(denominator, u) * -x);
}

Term in_float64(Term x) {
  Builder& b = x.builder();
  const Term direct = (b.make<ErfOp>(x * (std::numbers::sqrt2 / 2)) + 1.0) * 0.5;
  const Term tail = lower_tail(x);
  return b.select(b.compare(Comparison::lt, x, -3.0), tail, direct);
}

}  // namespace

Term normal_density(Term x) { return bell(x) * kPeak; }

Term normal_distribution(Term x) { return element_of(x).isF64() ? in_float64(x) : in_float32(x); }

}  // namespace abele::ir
