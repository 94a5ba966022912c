#include "abele/ops/reduce.h"

#include <cmath>

#include "frontend/host_data.h"
#include "frontend/ops/arrays.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using namespace detail::arrays;
using detail::Accepts;
using detail::describe;
using detail::floating;
using detail::OpBuilder;
using detail::typed_as;
using detail::use_real;
using detail::widened;
using ir::Comparison;
using ir::Reduction;
using ir::Term;

/// It drops the axes, which rise.
using Formula = Term (*)(OpBuilder&, Term, const Axes&);

Tensor reduction(OpBuilder b, Formula formula, const Tensor& t, const ReduceOptions& options,
                 Accepts accepts = Accepts::numbers) {
  const bool is_real = accepts == Accepts::floats;
  const Term value = is_real ? use_real(b, t) : b.use(t, accepts);
  const Axes axes = axes_of(b, value, options.axis);
  const Term result = typed_as(formula(b, is_real ? floating(value) : widened(value), axes), value);
  return b.finish(with_kept_axes(result, value, axes, options.keepdims));
}

template <Reduction kKind>
Term combined(OpBuilder& b, Term x, const Axes& axes) {
  if (kKind == Reduction::max || kKind == Reduction::min) require_elements(b, x, axes);
  return b.reduce(kKind, x, axes);
}

constexpr Formula total = combined<Reduction::sum>;

Term average(OpBuilder& b, Term x, const Axes& axes) {
  return total(b, x, axes) / static_cast<double>(size_along(x, axes));
}

Term total_magnitude(OpBuilder& b, Term x, const Axes& axes) {
  return total(b, b.make<ir::AbsOp>(x), axes);
}

Term total_square(OpBuilder& b, Term x, const Axes& axes) { return total(b, x * x, axes); }

Term log_of_total(OpBuilder& b, Term x, const Axes& axes) {
  return b.make<ir::LogOp>(total(b, x, axes));
}

/// `Op` of `x`, given its value at 0. The gradient there is 0, where the op's own is infinite.
template <typename Op>
Term flat_at_zero(Term x, double at_zero) {
  ir::Builder& b = x.builder();
  const Term is_zero = b.compare(Comparison::eq, x, 0.0);
  const Term elsewhere = b.make<Op>(b.select(is_zero, b.constant_like(x, 1), x));
  return b.select(is_zero, b.constant_like(x, at_zero), elsewhere);
}

Term length(OpBuilder& b, Term x, const Axes& axes) {
  return flat_at_zero<ir::SqrtOp>(total_square(b, x, axes), 0);
}

Term smooth_maximum(OpBuilder& b, Term x, const Axes& axes) {
  if (size_along(x, axes) == 0) return log_of_total(b, x, axes);
  // Any shift gives the same result, so it counts as a constant. An infinite one would give NaN.
  const Term peak = b.make<ir::DetachOp>(b.reduce(Reduction::max, x, axes));
  const Term shift = b.mask(is_finite(peak), peak);
  const Term weights = b.make<ir::ExpOp>(x - b.spread(shift, ir::shape_of(x), axes));
  return flat_at_zero<ir::LogOp>(total(b, weights, axes), -kInfinity) + shift;
}

/// `levels`, in the dtype that `t` is compared in.
Term thresholds(OpBuilder& b, const Tensor& t, const std::vector<double>& levels) {
  for (const auto [index, level] : llvm::enumerate(levels)) {
    if (std::isnan(level) || (index > 0 && level <= levels[index - 1])) {
      b.fail<ValueError>("levels must rise, but level {0} is {1}", index, describe(level));
    }
  }
  // A level rounds as the data did, so that an element that was given the same number reaches it.
  const DType dtype = is_floating_point(t.dtype()) ? t.dtype() : float64;
  return b.add_constant(detail::converted(b, levels, dtype));
}

}  // namespace

Tensor sum(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"sum", where}, total, t, options);
}

Tensor prod(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"prod", where}, combined<Reduction::prod>, t, options);
}

Tensor max(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"max", where}, combined<Reduction::max>, t, options);
}

Tensor min(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"min", where}, combined<Reduction::min>, t, options);
}

Tensor mean(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"mean", where}, average, t, options, Accepts::floats);
}

Tensor l1(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"l1", where}, total_magnitude, t, options);
}

Tensor l2(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"l2", where}, length, t, options, Accepts::floats);
}

Tensor sumsquare(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"sumsquare", where}, total_square, t, options);
}

Tensor logsum(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"logsum", where}, log_of_total, t, options, Accepts::floats);
}

Tensor logsumexp(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"logsumexp", where}, smooth_maximum, t, options, Accepts::floats);
}

Tensor lamb_square(const Tensor& t, Location where) {
  OpBuilder b("lamb_square", where);
  const Term x = floating(use_real(b, t));
  return b.finish(b.convert(total_square(b, x, axes_of(b, x, {})), b.getF32Type()));
}

Tensor cumsum(const Tensor& t, std::int64_t dim, Location where) {
  OpBuilder b("cumsum", where);
  const Term value = b.use(t, Accepts::numbers);
  const std::int64_t axis = b.resolve_axis(value, dim);
  return b.finish(typed_as(b.make<ir::CumulateOp>(Reduction::sum, widened(value), axis), value));
}

Tensor histogram(const Tensor& t, const std::vector<double>& levels, bool absolute_of_input,
                 Location where) {
  OpBuilder b("histogram", where);
  const Term value = b.reshape(b.use(t, Accepts::numbers), {t.nelms()});
  const Term edges = thresholds(b, t, levels);
  Term x = b.convert(value, ir::element_of(edges));
  if (absolute_of_input) x = b.make<ir::AbsOp>(x);
  const Term pairs = b.expand(x, {std::ssize(levels), t.nelms()});
  const Term is_below = b.compare(Comparison::lt, pairs, b.spread(edges, ir::shape_of(pairs), 1));
  const ir::TensorType count = b.type({1}, uint32);
  const Term below = b.reduce(Reduction::sum, b.convert(is_below, count.getElementType()), 1);
  const Term upper = b.concat({below, b.constant(count, static_cast<double>(t.nelms()))}, 0);
  return b.finish(upper - b.concat({b.constant(count, 0), below}, 0));
}

}  // namespace abele::ops
