// The elementwise ops of one operand.

#include <utility>

#include "abele/ops/elementwise.h"
#include "frontend/ops/arrays.h"
#include "frontend/ops/widened.h"
#include "ir/contents.h"

namespace abele::ops {
namespace {

using namespace detail::arrays;
using detail::Accepts;
using detail::OpBuilder;
using detail::typed_as;
using detail::widened;
using ir::Comparison;
using ir::Term;

using Formula = Term (*)(Term);

/// The operand, and `formula` of it in the same dtype.
std::pair<Term, Term> applied(OpBuilder& b, Formula formula, const Tensor& t, Accepts accepts) {
  const bool is_real = accepts == Accepts::floats;
  const Term x = is_real ? detail::use_real(b, t) : b.use(t, accepts);
  return {x, typed_as(formula(is_real && is_int(t.dtype()) ? detail::floating(x) : x), x)};
}

Tensor compute(OpBuilder b, Formula formula, const Tensor& t, Accepts accepts = Accepts::floats) {
  return b.finish(applied(b, formula, t, accepts).second);
}

Tensor overwrite(OpBuilder b, Formula formula, const Tensor& t, Accepts accepts = Accepts::floats) {
  const auto [target, result] = applied(b, formula, t, accepts);
  return b.finish_in_place(target, result);
}

Tensor test(OpBuilder b, Formula formula, const Tensor& t) {
  return b.finish(formula(b.use(t, t.dtype() == bool_ ? Accepts::anything : Accepts::numbers)));
}

template <typename Op>
Term primitive(Term x) {
  return x.builder().make<Op>(x);
}

constexpr Formula detached = primitive<ir::DetachOp>;

/// Not `max`, which would share its gradient at 0. NaN fails the test, and so survives.
Term rectified(Term x) {
  ir::Builder& b = x.builder();
  const Term zero = b.constant_like(x, 0);
  return b.select(b.compare(Comparison::le, x, zero), zero, x);
}

Term signum(Term x) {
  ir::Builder& b = x.builder();
  const Term minus_one = b.constant_like(x, -1);
  const Term others = b.mask(is_nan(x), detached(x));
  const Term unless_positive = b.select(b.compare(Comparison::lt, x, 0.0), minus_one, others);
  const Term one = b.constant_like(x, 1);
  return b.select(b.compare(Comparison::gt, x, 0.0), one, unless_positive);
}

template <typename Op>
Term rounded(Term x) {
  return ir::is_float(ir::element_of(x)) ? primitive<Op>(x) : x;
}

Term ceiling(Term x) { return -rounded<ir::FloorOp>(-x); }
Term reciprocal_root(Term x) { return 1.0 / primitive<ir::SqrtOp>(widened(x)); }

Term is_infinite(Term x) {
  ir::Builder& b = x.builder();
  if (!ir::is_float(ir::element_of(x))) return b.compare(Comparison::ne, x, x);
  return b.compare(Comparison::eq, primitive<ir::AbsOp>(x), kInfinity);
}

Term self_gated(Term input) {
  const Term x = widened(input);
  return x * primitive<ir::SigmoidOp>(x);
}

}  // namespace

Tensor negate(const Tensor& t, Location where) {
  return compute({"negate", where}, primitive<ir::NegOp>, t, Accepts::numbers);
}

Tensor abs(const Tensor& t, Location where) {
  return compute({"abs", where}, primitive<ir::AbsOp>, t, Accepts::numbers);
}

Tensor relu(const Tensor& t, Location where) {
  return compute({"relu", where}, rectified, t, Accepts::numbers);
}

Tensor relu_(const Tensor& t, Location where) {
  return overwrite({"relu_", where}, rectified, t, Accepts::numbers);
}

Tensor sign(const Tensor& t, Location where) {
  return compute({"sign", where}, signum, t, Accepts::numbers);
}

Tensor floor(const Tensor& t, Location where) {
  return compute({"floor", where}, rounded<ir::FloorOp>, t, Accepts::numbers);
}

Tensor ceil(const Tensor& t, Location where) {
  return compute({"ceil", where}, ceiling, t, Accepts::numbers);
}

Tensor round(const Tensor& t, Location where) {
  return compute({"round", where}, rounded<ir::RoundOp>, t, Accepts::numbers);
}

Tensor exp(const Tensor& t, Location where) {
  return compute({"exp", where}, primitive<ir::ExpOp>, t);
}

Tensor exp_(const Tensor& t, Location where) {
  return overwrite({"exp_", where}, primitive<ir::ExpOp>, t);
}

Tensor expm1(const Tensor& t, Location where) {
  return compute({"expm1", where}, primitive<ir::Expm1Op>, t);
}

Tensor log(const Tensor& t, Location where) {
  return compute({"log", where}, primitive<ir::LogOp>, t);
}

Tensor log1p(const Tensor& t, Location where) {
  return compute({"log1p", where}, primitive<ir::Log1pOp>, t);
}

Tensor log2(const Tensor& t, Location where) {
  return compute({"log2", where}, primitive<ir::Log2Op>, t);
}

Tensor sin(const Tensor& t, Location where) {
  return compute({"sin", where}, primitive<ir::SinOp>, t);
}

Tensor cos(const Tensor& t, Location where) {
  return compute({"cos", where}, primitive<ir::CosOp>, t);
}

Tensor erf(const Tensor& t, Location where) {
  return compute({"erf", where}, primitive<ir::ErfOp>, t);
}

Tensor sqrt(const Tensor& t, Location where) {
  return compute({"sqrt", where}, primitive<ir::SqrtOp>, t);
}

Tensor tanh(const Tensor& t, Location where) {
  return compute({"tanh", where}, primitive<ir::TanhOp>, t);
}

Tensor sigmoid(const Tensor& t, Location where) {
  return compute({"sigmoid", where}, primitive<ir::SigmoidOp>, t);
}

Tensor gelu(const Tensor& t, Location where) {
  return compute({"gelu", where}, primitive<ir::GeluOp>, t);
}

Tensor gelu_(const Tensor& t, Location where) {
  return overwrite({"gelu_", where}, primitive<ir::GeluOp>, t);
}

Tensor rsqrt(const Tensor& t, Location where) {
  return compute({"rsqrt", where}, reciprocal_root, t);
}

Tensor geluerf(const Tensor& t, Location where) {
  return compute({"geluerf", where}, primitive<ir::GeluErfOp>, t);
}

Tensor geluerf_(const Tensor& t, Location where) {
  return overwrite({"geluerf_", where}, primitive<ir::GeluErfOp>, t);
}

Tensor swish(const Tensor& t, Location where) { return compute({"swish", where}, self_gated, t); }

Tensor swish_(const Tensor& t, Location where) {
  return overwrite({"swish_", where}, self_gated, t);
}

Tensor isnan(const Tensor& t, Location where) { return test({"isnan", where}, is_nan, t); }

Tensor isinf(const Tensor& t, Location where) { return test({"isinf", where}, is_infinite, t); }

Tensor isfinite(const Tensor& t, Location where) { return test({"isfinite", where}, is_finite, t); }

Tensor detach(const Tensor& t, Location where) {
  return compute({"detach", where}, detached, t, Accepts::anything);
}

Tensor detach_(const Tensor& t, Location where) {
  OpBuilder b("detach_", where);
  const Term source = b.use(t);
  const Term view = b.make<ir::ViewOp>(source.getType(), source, mlir::DenseI64ArrayAttr());
  view.getDefiningOp()->setAttr(ir::kDetachedAttr, b.getUnitAttr());
  return b.finish(view);
}

}  // namespace abele::ops
