// The elementwise ops of several operands, and the operators that stand for them.

#include "abele/ops/elementwise.h"

#include <cmath>
#include <utility>
#include <variant>

#include "frontend/host_data.h"
#include "frontend/ops/arithmetic.h"
#include "frontend/ops/arrays.h"
#include "frontend/ops/factor.h"
#include "frontend/ops/widened.h"

namespace abele {
namespace {

using namespace detail::arrays;
using detail::Accepts;
using detail::OpBuilder;
using detail::widened;
using ir::Comparison;
using ir::Term;

using Pair = std::pair<Term, Term>;
using Formula = Term (*)(Term, Term);

void refuse_float8(const OpBuilder& b, mlir::Value value) {
  if (!ir::is_bool(ir::element_of(value))) b.require(value, Accepts::numbers);
}

Term as_bool(OpBuilder& b, mlir::Value value) {
  refuse_float8(b, value);
  return b.convert(value, b.getI1Type());
}

/// The operands, in one type.
Pair aligned(OpBuilder& b, Term lhs, Term rhs) {
  b.require_same_dtype(lhs, rhs);
  const Shape shape = b.common_shape(lhs, rhs);
  return {b.expand(lhs, shape), b.expand(rhs, shape)};
}

template <typename Op>
Term primitive(Term lhs, Term rhs) {
  return lhs.builder().make<Op>(lhs, rhs);
}

Term arithmetic(OpBuilder& b, Formula formula, Term lhs, Term rhs) {
  b.require(lhs, Accepts::numbers);
  const auto [left, right] = aligned(b, lhs, rhs);
  return b.convert(formula(left, right), ir::element_of(lhs));
}

Tensor binary(OpBuilder b, Formula formula, const Operand& lhs, const Operand& rhs) {
  const auto [left, right] = use_both(b, lhs, rhs);
  return b.finish(arithmetic(b, formula, left, right));
}

Tensor update(std::string_view name, Formula formula, const Tensor& target, const Operand& rhs) {
  OpBuilder b(name, rhs.where);
  const auto [left, right] = use_both(b, target, rhs);
  b.assign(left, arithmetic(b, formula, left, right));
  b.commit();
  return target;
}

Tensor fold(OpBuilder b, Formula formula, const std::vector<Tensor>& ts) {
  if (ts.empty()) b.fail<ValueError>("expected at least one tensor");
  Term result = b.use(ts.front(), Accepts::numbers);
  for (const Tensor& t : llvm::drop_begin(ts)) result = arithmetic(b, formula, result, b.use(t));
  return b.finish(result);
}

Tensor comparison(OpBuilder b, Comparison relation, const Operand& lhs, const Operand& rhs) {
  const auto [first, second] = use_both(b, lhs, rhs);
  refuse_float8(b, first);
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

Term scaled_sum(OpBuilder& b, Term x, const Tensor& Y, const ops::ScaledAddOptions& factors) {
  const Term other = b.use(Y);
  refuse_float8(b, other);
  const Term wide = detail::widened_for(detail::widened_for(x, factors.a), factors.b);
  const Term scaled_x = detail::Factor(b, "a", factors.a).times(wide);
  const Term scaled_y =
      detail::Factor(b, "b", factors.b).times(b.convert(other, ir::element_of(scaled_x)));
  return b.convert(arithmetic(b, primitive<ir::AddOp>, scaled_x, scaled_y), ir::element_of(x));
}

Tensor raised(OpBuilder b, const Operand& base, const Operand& exponent) {
  const auto [x, e] = use_both(b, base, exponent);
  b.require(x, Accepts::numbers);
  const auto* number = std::get_if<Number>(&exponent.value);
  const double count = number != nullptr ? to_double(*number) : 0;
  if (count == 2) return b.finish(x * x);
  if (count != 3 && count != 4) return b.finish(arithmetic(b, power, x, e));
  // Two products are as accurate as `pow` must be, and far cheaper.
  const Term wide = widened(x);
  const Term square = wide * wide;
  return b.finish(detail::typed_as(square * (count == 3 ? wide : square), x));
}

/// `x` where it is NaN or stands in `relation` to `bound`, and elsewhere `bound`.
Term bounded(OpBuilder& b, Term x, Comparison relation, const Operand& bound) {
  const DType dtype = detail::dtype_in(x.getType());
  const auto* number = std::get_if<Number>(&bound.value);
  // A bound beyond the range of the dtype, such as the default, stands for the end of that range.
  const auto saturates = [&](double limit) {
    if (is_floating_point(dtype)) return true;
    const double top =
        std::ldexp(1, static_cast<int>(8 * size_of(dtype)) - (is_signed(dtype) ? 1 : 0));
    return relation == Comparison::le ? limit >= top : limit <= (is_signed(dtype) ? -top : 0);
  };
  const Term given = number != nullptr && saturates(to_double(*number))
                         ? b.constant_like(x, to_double(*number))
                         : b.use(bound, dtype);
  const auto [value, limit] = aligned(b, x, given);
  const Term within = b.compare(relation, value, limit);
  return b.select(b.make<ir::OrOp>(within, is_nan(value)), value, limit);
}

Term incremented(OpBuilder& b, Term x, Number increment, Number modulus) {
  if (to_double(modulus) == 0) b.fail<ValueError>("the modulus is 0");
  const mlir::Type element = ir::element_of(x);
  const bool is_integer = !ir::is_float(element);
  const bool is_short = is_integer && element.getIntOrFloatBitWidth() < 64;
  Term wide = is_short ? b.convert(x, b.getI64Type()) : widened(x);
  const Term divisor = b.filled(wide, detail::array_of(modulus));
  // The sum must not wrap, and these have no wider type.
  if (is_integer && !is_short) wide = floored_remainder(wide, divisor);
  const Term sum = wide + b.filled(wide, detail::array_of(increment));
  return b.convert(floored_remainder(sum, divisor), element);
}

const Tensor& tensor_in(std::string_view name, const Operand& operand) {
  const auto* tensor = std::get_if<Tensor>(&operand.value);
  if (tensor == nullptr) detail::Blame{name, operand.where}.fail<TypeError>("expected a tensor");
  return *tensor;
}

}  // namespace

namespace ops {

Tensor add_(const Tensor& lhs, const Tensor& rhs, Location where) {
  OpBuilder b("add_", where);
  const Term target = b.use(lhs);
  return b.finish_in_place(target, arithmetic(b, primitive<ir::AddOp>, target, b.use(rhs)));
}

Tensor add(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary({"add", where}, primitive<ir::AddOp>, lhs, rhs);
}

Tensor sub(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary({"sub", where}, primitive<ir::SubOp>, lhs, rhs);
}

Tensor mul(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary({"mul", where}, primitive<ir::MulOp>, lhs, rhs);
}

Tensor div(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary({"div", where}, primitive<ir::DivOp>, lhs, rhs);
}

Tensor fmod(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary({"fmod", where}, primitive<ir::RemOp>, lhs, rhs);
}

Tensor floor_divide(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary({"floor_divide", where}, floored_quotient, lhs, rhs);
}

Tensor remainder(const Tensor& lhs, const Tensor& rhs, Location where) {
  return binary({"remainder", where}, floored_remainder, lhs, rhs);
}

Tensor pow(const Tensor& t, const Operand& e, Location where) {
  return raised({"pow", where}, t, e);
}

Tensor clip(const Tensor& t, const ClipOptions& bounds, Location where) {
  OpBuilder b("clip", where);
  const Term at_least = bounded(b, b.use(t, Accepts::numbers), Comparison::ge, bounds.min);
  return b.finish(bounded(b, at_least, Comparison::le, bounds.max));
}

Tensor increment_mod(const Tensor& t, Number increment, Number modulus, Location where) {
  OpBuilder b("increment_mod", where);
  return b.finish(incremented(b, b.use(t, Accepts::numbers), increment, modulus));
}

Tensor increment_mod_(const Tensor& t, Number increment, Number modulus, Location where) {
  OpBuilder b("increment_mod_", where);
  const Term target = b.use(t, Accepts::numbers);
  return b.finish_in_place(target, incremented(b, target, increment, modulus));
}

Tensor maximum(const std::vector<Tensor>& ts, Location where) {
  return fold({"maximum", where}, primitive<ir::MaxOp>, ts);
}

Tensor minimum(const std::vector<Tensor>& ts, Location where) {
  return fold({"minimum", where}, primitive<ir::MinOp>, ts);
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
  if (is_float8(data_type)) {
    b.fail<TypeError>("cannot cast to {0}; use pow2scale_cast_to_fp8", name_of(data_type));
  }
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
  return binary({"add", lhs.where}, primitive<ir::AddOp>, lhs, rhs);
}

Tensor operator-(const Operand& lhs, const Operand& rhs) {
  return binary({"sub", lhs.where}, primitive<ir::SubOp>, lhs, rhs);
}

Tensor operator*(const Operand& lhs, const Operand& rhs) {
  return binary({"mul", lhs.where}, primitive<ir::MulOp>, lhs, rhs);
}

Tensor operator/(const Operand& lhs, const Operand& rhs) {
  return binary({"div", lhs.where}, primitive<ir::DivOp>, lhs, rhs);
}

Tensor operator%(const Operand& lhs, const Operand& rhs) {
  return binary({"fmod", lhs.where}, primitive<ir::RemOp>, lhs, rhs);
}

Tensor detail::pow_operator(const Operand& lhs, const Operand& rhs) {
  return raised({"pow", lhs.where}, lhs, rhs);
}

Tensor detail::floor_divide_operator(const Operand& lhs, const Operand& rhs) {
  return binary({"floor_divide", lhs.where}, floored_quotient, lhs, rhs);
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
  return update("add_", primitive<ir::AddOp>, target, rhs);
}

Tensor operator-=(const Tensor& target, const Operand& rhs) {
  return update("sub_", primitive<ir::SubOp>, target, rhs);
}

Tensor operator*=(const Tensor& target, const Operand& rhs) {
  return update("mul_", primitive<ir::MulOp>, target, rhs);
}

Tensor operator/=(const Tensor& target, const Operand& rhs) {
  return update("div_", primitive<ir::DivOp>, target, rhs);
}

}  // namespace abele
