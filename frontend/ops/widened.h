#pragma once

#include "ir/builder.h"

// An op that is composed of several primitives widens its operands and rounds once, at the end.
namespace abele::detail {

/// Float32 for a narrower float, and otherwise `element`.
inline mlir::Type widened(mlir::Type element) {
  return ir::is_narrow_float(element) ? mlir::Float32Type::get(element.getContext()) : element;
}

inline ir::Term widened(ir::Term value) {
  return value.builder().convert(value, widened(ir::element_of(value)));
}

/// `value` in the dtype of `like`.
inline ir::Term typed_as(ir::Term value, mlir::Value like) {
  return value.builder().convert(value, ir::element_of(like));
}

}  // namespace abele::detail
