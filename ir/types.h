#pragma once

#include <cstdint>

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

// Shorthands for the dialect's values, all of which are tensors of static shape.
namespace abele::ir {

using TensorType = mlir::RankedTensorType;

inline TensorType type_of(mlir::Value value) { return mlir::cast<TensorType>(value.getType()); }
inline llvm::ArrayRef<int64_t> shape_of(mlir::Value value) { return type_of(value).getShape(); }
inline int64_t rank_of(mlir::Value value) { return type_of(value).getRank(); }
inline int64_t count_of(mlir::Value value) { return type_of(value).getNumElements(); }
inline mlir::Type element_of(mlir::Value value) { return type_of(value).getElementType(); }

inline bool is_float(mlir::Type element) { return mlir::isa<mlir::FloatType>(element); }
/// A float that is stored in fewer bits than it is computed in.
inline bool is_narrow_float(mlir::Type element) {
  return is_float(element) && element.getIntOrFloatBitWidth() < 32;
}
inline bool is_bool(mlir::Type element) { return element.isInteger(1); }
inline bool is_unsigned(mlir::Type element) {
  return element.isUnsignedInteger() || is_bool(element);
}

/// In memory a bool takes a byte.
inline int64_t bytes_of(mlir::Type element) { return (element.getIntOrFloatBitWidth() + 7) / 8; }
inline int64_t bytes_of(mlir::Value value) { return count_of(value) * bytes_of(element_of(value)); }

inline mlir::Type bool_like(mlir::Type tensor) {
  auto type = mlir::dyn_cast<TensorType>(tensor);
  return type ? type.clone(mlir::IntegerType::get(tensor.getContext(), 1)) : tensor;
}

}  // namespace abele::ir
