#include "ir/builder.h"

#include <limits>

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace abele::ir {
namespace {

/// For an integer type, `number` saturates.
mlir::TypedAttr scalar(mlir::Type element, double number) {
  if (is_float(element)) return mlir::FloatAttr::get(element, number);
  llvm::APSInt integer(element.getIntOrFloatBitWidth(), is_unsigned(element));
  bool exact = false;
  llvm::APFloat(number).convertToInteger(integer, llvm::APFloat::rmTowardZero, &exact);
  return mlir::IntegerAttr::get(element, integer);
}

}  // namespace

Term Builder::constant(TensorType type, double number) {
  return make<ConstantOp>(type, scalar(type.getElementType(), number));
}

Term Builder::compare(Comparison relation, mlir::Value lhs, mlir::Value rhs) {
  return make<CompareOp>(relation, lhs, rhs);
}

Term Builder::compare(Comparison relation, mlir::Value lhs, double rhs) {
  return compare(relation, lhs, constant_like(lhs, rhs));
}

Term Builder::select(mlir::Value condition, mlir::Value on_true, mlir::Value on_false) {
  return make<SelectOp>(on_true.getType(), condition, on_true, on_false);
}

Term Builder::mask(mlir::Value condition, mlir::Value value) {
  return select(condition, value, constant_like(value, 0));
}

Term Builder::convert(mlir::Value value, mlir::Type element) {
  if (element_of(value) == element) return term(value);
  return make<ConvertOp>(type_of(value).clone(element), value);
}

Term Builder::reshape(mlir::Value value, llvm::ArrayRef<int64_t> shape) {
  if (shape_of(value) == shape) return term(value);
  return make<ReshapeOp>(type_of(value).clone(shape), value);
}

Term Builder::transpose(mlir::Value value, llvm::ArrayRef<int64_t> permutation) {
  if (llvm::is_sorted(permutation)) return term(value);
  return make<TransposeOp>(value, permutation);
}

Term Builder::broadcast_to(mlir::Value value, llvm::ArrayRef<int64_t> shape) {
  int64_t added = std::ssize(shape) - rank_of(value);
  llvm::SmallVector<int64_t> repeated_axes;
  llvm::SmallVector<int64_t> kept_sizes;
  for (int64_t axis : llvm::seq(std::ssize(shape))) {
    if (axis >= added && shape_of(value)[axis - added] == shape[axis]) {
      kept_sizes.push_back(shape[axis]);
    } else {
      repeated_axes.push_back(axis);
    }
  }
  return spread(reshape(value, kept_sizes), shape, repeated_axes);
}

Term Builder::spread(mlir::Value value, llvm::ArrayRef<int64_t> shape,
                     llvm::ArrayRef<int64_t> axes) {
  if (axes.empty()) return term(value);
  return make<BroadcastOp>(type_of(value).clone(shape), value, other_axes(axes, std::ssize(shape)));
}

Term Builder::reduce(Reduction kind, mlir::Value value, llvm::ArrayRef<int64_t> axes) {
  if (axes.empty()) return term(value);
  return make<ReduceOp>(kind, value, axes);
}

Term Builder::dot(mlir::Value lhs, mlir::Value rhs, bool transpose_lhs, bool transpose_rhs) {
  return make<DotOp>(lhs, rhs, transpose_lhs, transpose_rhs);
}

Term Builder::one_hot(mlir::Value labels, int64_t classes) {
  // In a narrower type the class numbers would wrap, and a label would match several.
  unsigned width = classes > std::numeric_limits<int32_t>::max() ? 64 : 32;
  if (element_of(labels).getIntOrFloatBitWidth() < width) {
    labels = convert(labels, getIntegerType(width));
  }
  int64_t axis = rank_of(labels);
  llvm::SmallVector<int64_t> shape(shape_of(labels));
  shape.push_back(classes);
  Term repeated = spread(labels, shape, axis);
  return compare(Comparison::eq, repeated, make<IotaOp>(repeated.getType(), axis));
}

Term operator-(Term operand) { return operand.builder().make<NegOp>(operand); }
Term operator+(Term lhs, Term rhs) { return lhs.builder().make<AddOp>(lhs, rhs); }
Term operator-(Term lhs, Term rhs) { return lhs.builder().make<SubOp>(lhs, rhs); }
Term operator*(Term lhs, Term rhs) { return lhs.builder().make<MulOp>(lhs, rhs); }
Term operator/(Term lhs, Term rhs) { return lhs.builder().make<DivOp>(lhs, rhs); }

llvm::SmallVector<int64_t> other_axes(llvm::ArrayRef<int64_t> axes, int64_t rank) {
  llvm::SmallVector<int64_t> others;
  for (int64_t axis : llvm::seq(rank)) {
    if (!llvm::is_contained(axes, axis)) others.push_back(axis);
  }
  return others;
}

llvm::SmallVector<int64_t> inverse(llvm::ArrayRef<int64_t> permutation) {
  llvm::SmallVector<int64_t> result(permutation.size());
  for (int64_t axis : llvm::seq(std::ssize(permutation))) result[permutation[axis]] = axis;
  return result;
}

mlir::TypedAttr neutral_element(Reduction kind, mlir::Type element) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (kind == Reduction::sum) return scalar(element, 0);
  return scalar(element, kind == Reduction::max ? -kInfinity : kInfinity);
}

}  // namespace abele::ir
