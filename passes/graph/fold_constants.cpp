// Evaluates elementwise ops whose results are exactly defined. The elementary functions are not:
// the host's would round differently from the kernels' own.

#include <optional>

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"
#include "passes/graph/rules.h"

namespace abele::passes {
namespace {

using llvm::APFloat;
using llvm::APSInt;

APFloat float_in(mlir::Value value) {
  return mlir::cast<mlir::FloatAttr>(constant_in(value)).getValue();
}

APSInt integer_in(mlir::Value value) {
  return APSInt(mlir::cast<mlir::IntegerAttr>(constant_in(value)).getValue(),
                ir::is_unsigned(ir::element_of(value)));
}

mlir::TypedAttr truth(mlir::Operation* op, bool value) {
  return mlir::BoolAttr::get(op->getContext(), value);
}

template <typename Number>
bool holds(ir::Comparison relation, const Number& x, const Number& y) {
  switch (relation) {
    case ir::Comparison::eq: return x == y;
    case ir::Comparison::ne: return x != y;
    case ir::Comparison::lt: return x < y;
    case ir::Comparison::le: return x <= y;
    case ir::Comparison::gt: return x > y;
    case ir::Comparison::ge: return x >= y;
  }
  llvm_unreachable("unknown relation");
}

mlir::TypedAttr fold_convert(ir::ConvertOp op, APFloat x) {
  const mlir::Type element = ir::element_of(op);
  if (ir::is_bool(element)) return truth(op, !x.isZero());

  bool ignored = false;
  if (auto real = mlir::dyn_cast<mlir::FloatType>(element)) {
    x.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven, &ignored);
    return mlir::FloatAttr::get(element, x);
  }
  // APFloat too saturates, and makes 0 of NaN.
  APSInt result(element.getIntOrFloatBitWidth(), ir::is_unsigned(element));
  x.convertToInteger(result, APFloat::rmTowardZero, &ignored);
  return mlir::IntegerAttr::get(element, result);
}

mlir::TypedAttr fold_convert(ir::ConvertOp op, const APSInt& x) {
  const mlir::Type element = ir::element_of(op);
  if (ir::is_bool(element)) return truth(op, !x.isZero());

  if (auto real = mlir::dyn_cast<mlir::FloatType>(element)) {
    APFloat result(real.getFloatSemantics());
    result.convertFromAPInt(x, x.isSigned(), APFloat::rmNearestTiesToEven);
    return mlir::FloatAttr::get(element, result);
  }
  return mlir::IntegerAttr::get(element, x.extOrTrunc(element.getIntOrFloatBitWidth()));
}

mlir::TypedAttr fold_arithmetic(mlir::Operation* op, const APFloat& x, const APFloat& y) {
  const auto result = llvm::TypeSwitch<mlir::Operation*, std::optional<APFloat>>(op)
                          .Case([&](ir::NegOp) { return -x; })
                          .Case([&](ir::AbsOp) { return llvm::abs(x); })
                          .Case([&](ir::AddOp) { return x + y; })
                          .Case([&](ir::SubOp) { return x - y; })
                          .Case([&](ir::MulOp) { return x * y; })
                          .Case([&](ir::DivOp) { return x / y; })
                          .Case([&](ir::MaxOp) { return llvm::maximum(x, y); })
                          .Case([&](ir::MinOp) { return llvm::minimum(x, y); })
                          .Default(std::nullopt);
  // The sign and payload of a NaN are the device's to choose.
  if (!result || result->isNaN()) return nullptr;
  return mlir::FloatAttr::get(ir::element_of(op->getResult(0)), *result);
}

mlir::TypedAttr fold_arithmetic(mlir::Operation* op, const APSInt& x, const APSInt& y) {
  const auto result = llvm::TypeSwitch<mlir::Operation*, std::optional<APSInt>>(op)
                          .Case([&](ir::NegOp) { return -x; })
                          .Case([&](ir::AbsOp) { return x.isNegative() ? -x : x; })
                          .Case([&](ir::NotOp) { return ~x; })
                          .Case([&](ir::AddOp) { return x + y; })
                          .Case([&](ir::SubOp) { return x - y; })
                          .Case([&](ir::MulOp) { return x * y; })
                          .Case([&](ir::DivOp) { return y.isZero() ? y : x / y; })
                          .Case([&](ir::MaxOp) { return std::max(x, y); })
                          .Case([&](ir::MinOp) { return std::min(x, y); })
                          .Case([&](ir::AndOp) { return x & y; })
                          .Case([&](ir::OrOp) { return x | y; })
                          .Default(std::nullopt);
  if (!result) return nullptr;
  return mlir::IntegerAttr::get(ir::element_of(op->getResult(0)), *result);
}

template <typename Number>
mlir::TypedAttr fold(mlir::Operation* op, const Number& x, const Number& y) {
  if (auto convert = mlir::dyn_cast<ir::ConvertOp>(op)) return fold_convert(convert, x);
  if (auto compare = mlir::dyn_cast<ir::CompareOp>(op)) {
    return truth(op, holds(compare.getRelation(), x, y));
  }
  return fold_arithmetic(op, x, y);
}

}  // namespace

mlir::TypedAttr fold_elementwise(mlir::Operation* op) {
  if (op->getNumOperands() > 2 || !llvm::all_of(op->getOperands(), constant_in)) return nullptr;
  // A unary op sees its operand twice.
  const mlir::Value x = op->getOperands().front();
  const mlir::Value y = op->getOperands().back();
  return ir::is_float(ir::element_of(x)) ? fold(op, float_in(x), float_in(y))
                                         : fold(op, integer_in(x), integer_in(y));
}

}  // namespace abele::passes
