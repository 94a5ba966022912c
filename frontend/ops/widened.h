#pragma once

#include "frontend/op_builder.h"

// An op that is composed of several primitives widens its operands and rounds once, at the end.
namespace abele::detail {

/// Float32 for a narrower float, and otherwise `element`.
inline mlir::Type widened(mlir::Type element) {
  return ir::is_narrow_float(element) ? mlir::Float32Type::get(element.getContext()) : element;
}

inline ir::Term widened(ir::Term value) {
  return value.builder().convert(value, widened(ir::element_of(value)));
}

/// The operand of an op on real numbers, which under popxl may hold integers too.
inline ir::Term use_real(OpBuilder& b, const Tensor& tensor) {
  return b.use(tensor, building_for_popxl() ? Accepts::numbers : Accepts::floats);
}

/// As `widened`, but integers become float64.
inline ir::Term floating(ir::Term value) {
  ir::Builder& b = value.builder();
  return ir::is_float(ir::element_of(value)) ? widened(value) : b.convert(value, b.getF64Type());
}

/// `value` in the dtype of `like`.
inline ir::Term typed_as(ir::Term value, mlir::Value like) {
  return value.builder().convert(value, ir::element_of(like));
}

}  // namespace abele::detail
