// The elementwise ops, and the operators that stand for them.

#include "abele/ops/elementwise.h"

#include <utility>
#include <variant>

#include "frontend/op_builder.h"
#include "frontend/ops/factor.h"

namespace abele {
namespace {

using detail::Accepts;
using detail::OpBuilder;
using ir::Comparison;
using ir::Term;

using Pair = std::pair<Term, Term>;

Term as_bool(OpBuilder& b, mlir::Value value) { return b.convert(value, b.getI1Type()); }

/// The dtype that host data takes on: that of the tensor beside it.
DType leading_dtype(const OpBuilder& b, const Operand& lhs, const Operand& rhs) {
  for (const Operand* operand : {&lhs, &rhs}) {
    if (const auto* tensor = std::get_if<Tensor>(&operand->value)) return tensor->dtype();
  }
  b.fail<TypeError>("no operand is a tensor");
}

Pair use_both(OpBuilder& b, const Operand& lhs, const Operand& rhs) {
  const DType dtype = leading_dtype(b, lhs, rhs);
  const auto use = [&](const Operand& operand) {
    const auto* data = std::get_if<HostView>(&operand.value);
    if (data != nullptr && data->size() == 0) b.fail<ValueError>("the host data is empty");
    return b.use(operand, dtype);
  };
  return {use(lhs), use(rhs)};
}

/// The operands, in one type.
Pair aligned(OpBuilder& b, Term lhs, Term rhs) {
  b.require_same_dtype(lhs, rhs);
  const Shape shape = b.common_shape(lhs, rhs);
  return {b.expand(lhs, shape), b.expand(rhs, shape)};
}

template <typename Op>
Term arithmetic(OpBuilder& b, Term lhs, Term rhs) {
  b.require(lhs, Accepts::numbers);
  const auto [left, right] = aligned(b, lhs, rhs);
  return b.make<Op>(left, right);
}

template <typename Op>
Tensor binary(OpBuilder b, const Operand& lhs, const Operand& rhs) {
  const auto [left, right] = use_both(b, lhs, rhs);
  return b.finish(arithmetic<Op>(b, left, right));
}

template <typename Op>
Tensor update(std::string_view name, const Tensor& target, const Operand& rhs) {
  OpBuilder b(name, rhs.where);
  const auto [left, right] = use_both(b, target, rhs);
  b.assign(left, arithmetic<Op>(b, left, right));
  b.commit();
  return target;
}

template <typename Op>
Tensor fold(OpBuilder b, const std::vector<Tensor>& ts) {
  if (ts.empty()) b.fail<ValueError>("expected at least one tensor");
  Term result = b.use(ts.front(), Accepts::numbers);
  for (const Tensor& t : llvm::drop_begin(ts)) result = arithmetic<Op>(b, result, b.use(t));
  return b.finish(result);
}

Tensor comparison(OpBuilder b, Comparison relation, const Operand& lhs, const Operand& rhs) {
  const auto [first, second] = use_both(b, lhs, rhs);
  const auto [left, right] = aligned(b, first, second);
  return b.finish(b.compare(relation, left, right));
}

template <typename Op>
Tensor logical(OpBuilder b, const Operand& lhs, const Operand& rhs) {
  const auto [first, second] = use_both(b, lhs, rhs);
  const Term truth = as_bool(b, first);
  const auto [left, right] = aligned(b, truth, as_bool(b, second));
  return b.finish(b.make<Op>(left, right));
}

template <typename Op>
Tensor unary(OpBuilder b, const Tensor& t, Accepts accepts = Accepts::floats) {
  return b.finish(b.make<Op>(b.use(t, accepts)));
}

template <typename Op>
Tensor unary_in_place(OpBuilder b, const Tensor& t) {
  const Term target = b.use(t, Accepts::floats);
  return b.finish_in_place(target, b.make<Op>(target));
}

/// Not `max`, which would share its gradient at 0. NaN fails the test, and so survives.
Term rectified(Term x) {
  ir::Builder& b = x.builder();
  const Term zero = b.constant_like(x, 0);
  return b.select(b.compare(Comparison::le, x, zero), zero, x);
}

Term scaled_sum(OpBuilder& b, Term x, const Tensor& Y, const ops::ScaledAddOptions& factors) {
  const Term y = b.convert(b.use(Y), ir::element_of(x));
  const Term scaled_x = detail::Factor(b, "a", factors.a).times(x);
  return arithmetic<ir::AddOp>(b, scaled_x, detail::Factor(b, "b", factors.b).times(y));
}

const Tensor& tensor_in(std::string_view name, const Operand& operand) {
  const auto* tensor = std::get_if<Tensor>(&operand.value);
  if (tensor == nullptr) detail::Blame{name, operand.where}.fail<TypeError>("expected a tensor");
  return *tensor;
}

}  // namespace

namespace ops {

Tensor negate(const Tensor& t, Location where) {
  return unary<ir::NegOp>({"negate", where}, t, Accepts::numbers);
}

Tensor abs(const Tensor& t, Location where) {
  return unary<ir::AbsOp>({"abs", where}, t, Accepts::numbers);
}

Tensor detach(const Tensor& t, Location where) {
  return unary<ir::DetachOp>({"detach", where}, t, Accepts::anything);
}

Tensor exp(const Tensor& t, Location where) { return unary<ir::ExpOp>({"exp", where}, t); }
Tensor expm1(const Tensor& t, Location where) { return unary<ir::Expm1Op>({"expm1", where}, t); }
Tensor log(const Tensor& t, Location where) { return unary<ir::LogOp>({"log", where}, t); }
Tensor sqrt(const Tensor& t, Location where) { return unary<ir::SqrtOp>({"sqrt", where}, t); }
Tensor tanh(const Tensor& t, Location where) { return unary<ir::TanhOp>({"tanh", where}, t); }
Tensor gelu(const Tensor& t, Location where) { return unary<ir::GeluOp>({"gelu", where}, t); }

Tensor sigmoid(const Tensor& t, Location where) {
  return unary<ir::SigmoidOp>({"sigmoid", where}, t);
}

Tensor exp_(const Tensor& t, Location where) {
  return unary_in_place<ir::ExpOp>({"exp_", where}, t);
}

Tensor gelu_(const Tensor& t, Location where) {
  return unary_in_place<ir::GeluOp>({"gelu_", where}, t);
}

Tensor relu(const Tensor& t, Location where) {
  OpBuilder b("relu", where);
  return b.finish(rectified(b.use(t, Accepts::numbers)));
}

Tensor relu_(const Tensor& t, Location where) {
  OpBuilder b("relu_", where);
  const Term target = b.use(t, Accepts::numbers);
  return b.finish_in_place(target, rectified(target));
}

Tensor add_(const Tensor& lhs, const Tensor& rhs, Location where) {
  OpBuilder b("add_", where);
  const Term target = b.use(lhs);
  return b.finish_in_place(target, arithmetic<ir::AddOp>(b, target, b.use(rhs)));
}

Tensor add(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary<ir::AddOp>({"add", where}, lhs, rhs);
}

Tensor sub(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary<ir::SubOp>({"sub", where}, lhs, rhs);
}

Tensor mul(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary<ir::MulOp>({"mul", where}, lhs, rhs);
}

Tensor div(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary<ir::DivOp>({"div", where}, lhs, rhs);
}

Tensor maximum(const std::vector<Tensor>& ts, Location where) {
  return fold<ir::MaxOp>({"maximum", where}, ts);
}

Tensor minimum(const std::vector<Tensor>& ts, Location where) {
  return fold<ir::MinOp>({"minimum", where}, ts);
}

Tensor equal(const Tensor& lhs, const Tensor& rhs, Location where) {
  return comparison({"equal", where}, Comparison::eq, lhs, rhs);
}

Tensor not_equal(const Tensor& lhs, const Tensor& rhs, Location where) {
  return comparison({"not_equal", where}, Comparison::ne, lhs, rhs);
}

Tensor less(const Tensor& lhs, const Tensor& rhs, Location where) {
  return comparison({"less", where}, Comparison::lt, lhs, rhs);
}

Tensor less_equal(const Tensor& lhs, const Tensor& rhs, Location where) {
  return comparison({"less_equal", where}, Comparison::le, lhs, rhs);
}

Tensor greater(const Tensor& input, const Tensor& other, Location where) {
  return comparison({"greater", where}, Comparison::gt, input, other);
}

Tensor greater_equal(const Tensor& lhs, const Tensor& rhs, Location where) {
  return comparison({"greater_equal", where}, Comparison::ge, lhs, rhs);
}

Tensor logical_and(const Tensor& lhs, const Tensor& rhs, Location where) {
  return logical<ir::AndOp>({"logical_and", where}, lhs, rhs);
}

Tensor logical_or(const Tensor& lhs, const Tensor& rhs, Location where) {
  return logical<ir::OrOp>({"logical_or", where}, lhs, rhs);
}

Tensor logical_not(const Tensor& t, Location where) {
  OpBuilder b("logical_not", where);
  return b.finish(b.make<ir::NotOp>(as_bool(b, b.use(t))));
}

Tensor where(const Tensor& condition, const Tensor& lhs, const Tensor& rhs, Location where) {
  OpBuilder b("where", where);
  const Term test = as_bool(b, b.use(condition));
  const auto [first, second] = use_both(b, lhs, rhs);
  const auto [on_true, on_false] = aligned(b, first, second);
  const Shape shape = b.common_shape(test, on_true);
  return b.finish(
      b.select(b.expand(test, shape), b.expand(on_true, shape), b.expand(on_false, shape)));
}

Tensor cast(const Tensor& t, DType data_type, Location where) {
  OpBuilder b("cast", where);
  const Term value = b.use(t);
  return b.finish(b.convert(value, b.type(t.shape(), data_type).getElementType()));
}

Tensor scaled_add(const Tensor& X, const Tensor& Y, const ScaledAddOptions& factors,
                  Location where) {
  OpBuilder b("scaled_add", where);
  return b.finish(scaled_sum(b, b.use(X, Accepts::numbers), Y, factors));
}

Tensor scaled_add_(const Tensor& X, const Tensor& Y, const ScaledAddOptions& factors,
                   Location where) {
  OpBuilder b("scaled_add_", where);
  const Term target = b.use(X, Accepts::numbers);
  return b.finish_in_place(target, scaled_sum(b, target, Y, factors));
}

}  // namespace ops

Tensor operator+(const Operand& lhs, const Operand& rhs) {
  return binary<ir::AddOp>({"add", lhs.where}, lhs, rhs);
}

Tensor operator-(const Operand& lhs, const Operand& rhs) {
  return binary<ir::SubOp>({"sub", lhs.where}, lhs, rhs);
}

Tensor operator*(const Operand& lhs, const Operand& rhs) {
  return binary<ir::MulOp>({"mul", lhs.where}, lhs, rhs);
}

Tensor operator/(const Operand& lhs, const Operand& rhs) {
  return binary<ir::DivOp>({"div", lhs.where}, lhs, rhs);
}

Tensor operator<(const Operand& lhs, const Operand& rhs) {
  return comparison({"less", lhs.where}, Comparison::lt, lhs, rhs);
}

Tensor operator<=(const Operand& lhs, const Operand& rhs) {
  return comparison({"less_equal", lhs.where}, Comparison::le, lhs, rhs);
}

Tensor operator>(const Operand& lhs, const Operand& rhs) {
  return comparison({"greater", lhs.where}, Comparison::gt, lhs, rhs);
}

Tensor operator>=(const Operand& lhs, const Operand& rhs) {
  return comparison({"greater_equal", lhs.where}, Comparison::ge, lhs, rhs);
}

Tensor operator&(const Operand& lhs, const Operand& rhs) {
  return logical<ir::AndOp>({"logical_and", lhs.where}, lhs, rhs);
}

Tensor operator|(const Operand& lhs, const Operand& rhs) {
  return logical<ir::OrOp>({"logical_or", lhs.where}, lhs, rhs);
}

Tensor operator~(const Operand& operand) {
  return ops::logical_not(tensor_in("logical_not", operand), operand.where);
}

Tensor operator-(const Operand& operand) {
  return ops::negate(tensor_in("negate", operand), operand.where);
}

Tensor operator+=(const Tensor& target, const Operand& rhs) {
  return update<ir::AddOp>("add_", target, rhs);
}

Tensor operator-=(const Tensor& target, const Operand& rhs) {
  return update<ir::SubOp>("sub_", target, rhs);
}

Tensor operator*=(const Tensor& target, const Operand& rhs) {
  return update<ir::MulOp>("mul_", target, rhs);
}

Tensor operator/=(const Tensor& target, const Operand& rhs) {
  return update<ir::DivOp>("div_", target, rhs);
}

}  // namespace abele
