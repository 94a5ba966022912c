// The syntax and rules of `constant`.

#include <algorithm>
#include <variant>

#include "ir/ops.h"

namespace abele::ir {
namespace {

/// A number as written. MLIR cannot parse it as an attribute, because the type that follows is the
/// tensor's.
struct Literal {
  bool negative = false;
  bool hexadecimal = false;
  std::variant<llvm::APInt, double> magnitude;
};

mlir::ParseResult parse_literal(mlir::OpAsmParser& parser, Literal& literal) {
  literal.negative = succeeded(parser.parseOptionalMinus());
  literal.hexadecimal =
      llvm::StringRef(parser.getCurrentLocation().getPointer(), 2).equals_insensitive("0x");
  mlir::OptionalParseResult integer =
      parser.parseOptionalInteger(literal.magnitude.emplace<llvm::APInt>());
  return integer.has_value() ? *integer : parser.parseFloat(literal.magnitude.emplace<double>());
}

/// As elsewhere in MLIR, a hexadecimal literal gives the bits.
mlir::TypedAttr to_float(const Literal& literal, mlir::FloatType type) {
  const auto* integer = std::get_if<llvm::APInt>(&literal.magnitude);
  if (integer && literal.hexadecimal) {
    if (literal.negative || !integer->isIntN(type.getWidth())) return {};
    return mlir::FloatAttr::get(
        type, llvm::APFloat(type.getFloatSemantics(), integer->zextOrTrunc(type.getWidth())));
  }
  double magnitude = integer ? integer->roundToDouble() : std::get<double>(literal.magnitude);
  return mlir::FloatAttr::get(type, literal.negative ? -magnitude : magnitude);
}

mlir::TypedAttr to_integer(const Literal& literal, mlir::IntegerType type) {
  const auto* magnitude = std::get_if<llvm::APInt>(&literal.magnitude);
  if (!magnitude) return {};
  unsigned width = type.getWidth();
  llvm::APInt value = magnitude->zext(std::max(magnitude->getBitWidth(), width) + 1);
  if (literal.negative) value.negate();
  if (is_unsigned(type) ? !value.isIntN(width) : !value.isSignedIntN(width)) return {};
  return mlir::IntegerAttr::get(type, value.trunc(width));
}

/// Null if `element` cannot hold the literal.
mlir::TypedAttr to_attribute(const Literal& literal, mlir::Type element) {
  if (auto type = mlir::dyn_cast<mlir::FloatType>(element)) return to_float(literal, type);
  if (auto type = mlir::dyn_cast<mlir::IntegerType>(element)) return to_integer(literal, type);
  return {};
}

}  // namespace

mlir::ParseResult ConstantOp::parse(mlir::OpAsmParser& parser, mlir::OperationState& result) {
  llvm::SMLoc start = parser.getCurrentLocation();
  Literal literal;
  TensorType type;
  if (parse_literal(parser, literal) || parser.parseOptionalAttrDict(result.attributes) ||
      parser.parseColonType(type)) {
    return mlir::failure();
  }
  mlir::TypedAttr value = to_attribute(literal, type.getElementType());
  if (!value) return parser.emitError(start, "the number does not fit ") << type.getElementType();
  result.getOrAddProperties<Properties>().value = value;
  result.addTypes(type);
  return mlir::success();
}

void ConstantOp::print(mlir::OpAsmPrinter& printer) {
  printer << ' ';
  printer.printAttributeWithoutType(getValue());
  printer.printOptionalAttrDict((*this)->getAttrs(), {getValueAttrName()});
  printer << " : " << getType();
}

mlir::LogicalResult ConstantOp::verify() {
  mlir::Type element = getType().getElementType();
  if (mlir::isa<mlir::FloatAttr, mlir::IntegerAttr>(getValue()) &&
      getValue().getType() == element) {
    return mlir::success();
  }
  return emitOpError() << "needs one number of type " << element << ", but has " << getValue();
}

mlir::OpFoldResult ConstantOp::fold(FoldAdaptor /*adaptor*/) { return getValue(); }

}  // namespace abele::ir
