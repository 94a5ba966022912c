#include "passes/codegen/elementwise.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "passes/codegen/elementary.h"

namespace abele::passes::codegen {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using ir::Comparison;
using mlir::Type;
using mlir::Value;

mlir::VectorType vector_type(Value value) { return mlir::cast<mlir::VectorType>(value.getType()); }

/// `number` in each lane of a vector of the type of `like`.
Value splat_like(ArithBuilder& b, Value like, int64_t number) {
  const mlir::VectorType type = vector_type(like);
  const Type element = type.getElementType();
  if (ir::is_float(element)) {
    return b.splat(b.getFloatAttr(element, static_cast<double>(number)), type.getNumElements());
  }
  return b.splat(b.getIntegerAttr(element, number), type.getNumElements());
}

llvm::APSInt least_value(Type integer) {
  return llvm::APSInt::getMinValue(integer.getIntOrFloatBitWidth(), ir::is_unsigned(integer));
}

llvm::APSInt greatest_value(Type integer) {
  return llvm::APSInt::getMaxValue(integer.getIntOrFloatBitWidth(), ir::is_unsigned(integer));
}

/// Creates whichever of the ops suits tensors of type `element`.
template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Value emit_by_type(ArithBuilder& b, Type element, Value lhs, Value rhs) {
  if (ir::is_float(element)) return b.make<FloatOp>(lhs, rhs);
  return ir::is_unsigned(element) ? b.make<UnsignedOp>(lhs, rhs) : b.make<SignedOp>(lhs, rhs);
}

struct Predicates {
  arith::CmpFPredicate floats;
  arith::CmpIPredicate signed_integers;
  arith::CmpIPredicate unsigned_integers;
};

Predicates predicates_for(Comparison relation) {
  using enum arith::CmpFPredicate;
  using enum arith::CmpIPredicate;
  switch (relation) {
    case Comparison::eq: return {OEQ, eq, eq};
    case Comparison::ne: return {UNE, ne, ne};
    case Comparison::lt: return {OLT, slt, ult};
    case Comparison::le: return {OLE, sle, ule};
    case Comparison::gt: return {OGT, sgt, ugt};
    case Comparison::ge: return {OGE, sge, uge};
  }
  llvm_unreachable("unknown comparison");
}

Value emit_compare(ArithBuilder& b, Comparison relation, Type element, Value lhs, Value rhs) {
  const Predicates predicates = predicates_for(relation);
  if (ir::is_float(element)) return b.make<arith::CmpFOp>(predicates.floats, lhs, rhs);
  return b.make<arith::CmpIOp>(
      ir::is_unsigned(element) ? predicates.unsigned_integers : predicates.signed_integers, lhs,
      rhs);
}

Value emit_neg(ArithBuilder& b, Type element, Value x) {
  if (ir::is_float(element)) return b.make<arith::NegFOp>(x);
  return b.make<arith::SubIOp>(splat_like(b, x, 0), x);
}

Value emit_abs(ArithBuilder& b, Type element, Value x) {
  if (ir::is_float(element)) return b.make<math::AbsFOp>(x);
  return ir::is_unsigned(element) ? x : b.make<math::AbsIOp>(x);
}

Value emit_div(ArithBuilder& b, Type element, Value lhs, Value rhs) {
  if (ir::is_float(element)) return b.make<arith::DivFOp>(lhs, rhs);
  // The divisors that can trap are 0 and -1, and for both the product is the answer wanted. Testing
  // the divisor alone lets the guard fold away when it is a constant.
  const auto divisor_is = [&](int64_t number) {
    return emit_compare(b, Comparison::eq, element, rhs, splat_like(b, rhs, number));
  };
  Value can_trap = divisor_is(0);
  if (!ir::is_unsigned(element)) can_trap = b.make<arith::OrIOp>(can_trap, divisor_is(-1));
  const Value divisor = b.make<arith::SelectOp>(can_trap, splat_like(b, rhs, 1), rhs);
  const Value quotient = ir::is_unsigned(element) ? b.make<arith::DivUIOp>(lhs, divisor)
                                                  : b.make<arith::DivSIOp>(lhs, divisor);
  return b.make<arith::SelectOp>(can_trap, b.make<arith::MulIOp>(lhs, rhs), quotient);
}

/// LLVM's saturating conversions would do, but on x86 they work one lane at a time.
Value emit_float_to_integer(ArithBuilder& b, Type from, Type to, Value x) {
  const int64_t lanes = vector_type(x).getNumElements();
  const llvm::APSInt least = least_value(to);
  const llvm::APSInt greatest = greatest_value(to);
  // The greatest integer may not be a float, but the power of two after it is.
  const double past_greatest = std::ldexp(1.0, static_cast<int>(greatest.getActiveBits()));
  const Value high = b.splat(b.getFloatAttr(from, past_greatest), lanes);
  const Value low = splat_like(b, x, least.getExtValue());

  // NaN is neither below nor above the bound, so it becomes 0.
  const Value below_high = emit_compare(b, Comparison::lt, from, x, high);
  const Value raised =
      b.make<arith::SelectOp>(emit_compare(b, Comparison::lt, from, x, low), low, x);
  const Value in_range = b.make<arith::SelectOp>(below_high, raised, splat_like(b, x, 0));
  const Type type = vector_type(x).clone(register_type(to));
  const Value truncated = ir::is_unsigned(to) ? b.make<arith::FPToUIOp>(type, in_range)
                                              : b.make<arith::FPToSIOp>(type, in_range);
  return b.make<arith::SelectOp>(emit_compare(b, Comparison::ge, from, x, high),
                                 b.splat(b.getIntegerAttr(to, greatest), lanes), truncated);
}

Value emit_convert(ArithBuilder& b, Type from, Type to, Value x) {
  const Type type = vector_type(x).clone(register_type(to));
  if (type == x.getType()) return x;
  if (ir::is_bool(to)) return emit_compare(b, Comparison::ne, from, x, splat_like(b, x, 0));
  if (ir::is_float(from)) return emit_float_to_integer(b, from, to, x);
  if (ir::is_float(to)) {
    return ir::is_unsigned(from) ? b.make<arith::UIToFPOp>(type, x)
                                 : b.make<arith::SIToFPOp>(type, x);
  }
  if (to.getIntOrFloatBitWidth() < from.getIntOrFloatBitWidth()) {
    return b.make<arith::TruncIOp>(type, x);
  }
  return ir::is_unsigned(from) ? b.make<arith::ExtUIOp>(type, x) : b.make<arith::ExtSIOp>(type, x);
}

Value emit_clamp_index(ArithBuilder& b, Type element, Value index, uint64_t bound) {
  // The bound need not fit the type of the index.
  const uint64_t last = std::min(bound - 1, greatest_value(element).getZExtValue());
  const Value capped = emit_combine(b, ir::Reduction::min, element, index,
                                    splat_like(b, index, static_cast<int64_t>(last)));
  return emit_combine(b, ir::Reduction::max, element, capped, splat_like(b, index, 0));
}

}  // namespace

Value ArithBuilder::splat(mlir::TypedAttr number, int64_t lanes) {
  const Type element = register_type(number.getType());
  if (auto integer = mlir::dyn_cast<mlir::IntegerAttr>(number)) {
    number = getIntegerAttr(element, integer.getValue());
  }
  return make<arith::ConstantOp>(mlir::DenseElementsAttr::get(
      mlir::VectorType::get({lanes}, element), llvm::ArrayRef<mlir::Attribute>{number}));
}

Value ArithBuilder::multiply_add(Value a, Value b, Value c) {
  if (!ir::is_float(mlir::getElementTypeOrSelf(a))) {
    return make<arith::AddIOp>(make<arith::MulIOp>(a, b), c);
  }
  // Without the instruction, `fma` would become a call into libm.
  return has_fma_ ? make<math::FmaOp>(a, b, c) : make<arith::AddFOp>(make<arith::MulFOp>(a, b), c);
}

Type register_type(Type element) {
  if (!element.isUnsignedInteger()) return element;
  return mlir::IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
}

Value emit_elementwise(ArithBuilder& b, mlir::Operation* op, mlir::ValueRange operands) {
  // The last operand is never the condition of a select.
  const Type element = ir::element_of(op->getOperands().back());
  const Value x = operands.front();
  const Value y = operands.back();
  using enum ir::Reduction;
  return llvm::TypeSwitch<mlir::Operation*, Value>(op)
      .Case<ir::CopyOp, ir::DetachOp>([&](auto) { return x; })
      .Case([&](ir::NegOp) { return emit_neg(b, element, x); })
      .Case([&](ir::AbsOp) { return emit_abs(b, element, x); })
      .Case([&](ir::NotOp) { return b.make<arith::XOrIOp>(x, splat_like(b, x, 1)); })
      .Case([&](ir::SqrtOp) { return b.make<math::SqrtOp>(x); })
      .Case([&](ir::ExpOp) { return emit_exp(b, x); })
      .Case([&](ir::Expm1Op) { return emit_expm1(b, x); })
      .Case([&](ir::LogOp) { return emit_log(b, x); })
      .Case([&](ir::TanhOp) { return emit_tanh(b, x); })
      .Case([&](ir::SigmoidOp) { return emit_sigmoid(b, x); })
      .Case([&](ir::AddOp) { return emit_combine(b, sum, element, x, y); })
      .Case([&](ir::SubOp) { return emit_by_type<arith::SubFOp, arith::SubIOp>(b, element, x, y); })
      .Case([&](ir::MulOp) { return emit_by_type<arith::MulFOp, arith::MulIOp>(b, element, x, y); })
      .Case([&](ir::DivOp) { return emit_div(b, element, x, y); })
      .Case([&](ir::MaxOp) { return emit_combine(b, max, element, x, y); })
      .Case([&](ir::MinOp) { return emit_combine(b, min, element, x, y); })
      .Case([&](ir::AndOp) { return b.make<arith::AndIOp>(x, y); })
      .Case([&](ir::OrOp) { return b.make<arith::OrIOp>(x, y); })
      .Case([&](ir::CompareOp cmp) { return emit_compare(b, cmp.getRelation(), element, x, y); })
      .Case([&](ir::SelectOp) { return b.make<arith::SelectOp>(x, operands[1], y); })
      .Case([&](ir::ConvertOp cast) { return emit_convert(b, element, ir::element_of(cast), x); })
      .Case(
          [&](ir::CheckIndexOp check) { return emit_clamp_index(b, element, x, check.getBound()); })
      .DefaultUnreachable("an elementwise op has no emission");
}

Value emit_combine(ArithBuilder& b, ir::Reduction kind, Type element, Value lhs, Value rhs) {
  switch (kind) {
    case ir::Reduction::sum:
      return emit_by_type<arith::AddFOp, arith::AddIOp>(b, element, lhs, rhs);
    case ir::Reduction::prod:
      return emit_by_type<arith::MulFOp, arith::MulIOp>(b, element, lhs, rhs);
    case ir::Reduction::max:
      return emit_by_type<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(b, element, lhs, rhs);
    case ir::Reduction::min:
      return emit_by_type<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(b, element, lhs, rhs);
  }
  llvm_unreachable("unknown reduction");
}

}  // namespace abele::passes::codegen
