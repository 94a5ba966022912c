#include "ir/builder.h"

#include <algorithm>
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

using Sizes = llvm::SmallVector<int64_t>;

/// Whether a slice of the whole shape leaves each element where it is.
bool keeps_order(llvm::ArrayRef<int64_t> starts) {
  return llvm::all_of(starts, [](int64_t start) { return start == 0; });
}

/// `sizes`, with `replacement` in place of one axis.
Sizes splice(llvm::ArrayRef<int64_t> sizes, int64_t axis, llvm::ArrayRef<int64_t> replacement) {
  Sizes result(sizes.take_front(axis));
  llvm::append_range(result, replacement);
  llvm::append_range(result, sizes.drop_front(axis + 1));
  return result;
}

/// Lays `indices` out along `axis`, and repeats them along the other axes of `table`.
Term along_axis(Builder& b, mlir::Value table, mlir::Value indices, int64_t axis) {
  int64_t count = count_of(indices);
  return b.spread(b.reshape(indices, count), splice(shape_of(table), axis, count),
                  other_axes(axis, rank_of(table)));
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

Term Builder::iota(llvm::ArrayRef<int64_t> shape, int64_t axis, mlir::Type element) {
  if (is_float(element) || is_bool(element))
    return convert(iota(shape, axis, getI64Type()), element);
  return make<IotaOp>(TensorType::get(shape, element), axis);
}

Term Builder::slice(mlir::Value value, llvm::ArrayRef<int64_t> starts,
                    llvm::ArrayRef<int64_t> sizes, llvm::ArrayRef<int64_t> steps) {
  if (shape_of(value) == sizes && keeps_order(starts)) return term(value);
  return make<SliceOp>(type_of(value).clone(sizes), value, starts, steps);
}

Term Builder::slice_axis(mlir::Value value, int64_t axis, int64_t start, int64_t size,
                         int64_t step) {
  return slice(value, splice(Sizes(rank_of(value), 0), axis, start),
               splice(shape_of(value), axis, size), splice(Sizes(rank_of(value), 1), axis, step));
}

Term Builder::flip(mlir::Value value, int64_t axis) {
  int64_t size = shape_of(value)[axis];
  return size < 2 ? term(value) : slice_axis(value, axis, size - 1, size, -1);
}

Term Builder::insert(mlir::Value destination, mlir::Value update, llvm::ArrayRef<int64_t> starts,
                     llvm::ArrayRef<int64_t> steps) {
  if (shape_of(update) == shape_of(destination) && keeps_order(starts)) return term(update);
  if (count_of(update) == 0) return term(destination);
  return make<InsertOp>(destination.getType(), destination, update, starts, steps);
}

Term Builder::pad(mlir::Value value, llvm::ArrayRef<int64_t> low, llvm::ArrayRef<int64_t> high,
                  mlir::TypedAttr number) {
  Sizes shape;
  Sizes kept;
  Sizes from;
  Sizes to;
  for (auto [size, before, after] : llvm::zip_equal(shape_of(value), low, high)) {
    shape.push_back(before + size + after);
    from.push_back(std::max<int64_t>(-before, 0));
    to.push_back(std::max<int64_t>(before, 0));
    kept.push_back(std::max<int64_t>(size - from.back() + std::min<int64_t>(after, 0), 0));
  }
  Sizes steps(shape.size(), 1);
  Term inner = slice(value, from, kept, steps);
  if (kept == shape) return inner;
  return insert(make<ConstantOp>(type_of(value).clone(shape), number), inner, to, steps);
}

Term Builder::concat(mlir::ValueRange values, int64_t axis) {
  if (values.size() == 1) return term(values.front());
  TensorType first = type_of(values.front());
  int64_t total = 0;
  for (mlir::Value value : values) total += shape_of(value)[axis];
  Term result = constant(first.clone(splice(first.getShape(), axis, total)), 0);
  Sizes starts(first.getRank(), 0);
  for (mlir::Value value : values) {
    result = insert(result, value, starts, Sizes(first.getRank(), 1));
    starts[axis] += shape_of(value)[axis];
  }
  return result;
}

Term Builder::gather(mlir::Value table, mlir::Value indices, int64_t axis) {
  return make<GatherOp>(type_of(table).clone(shape_of(indices)), table, indices, axis);
}

Term Builder::take(mlir::Value table, mlir::Value indices, int64_t axis) {
  return reshape(gather(table, along_axis(*this, table, indices, axis), axis),
                 splice(shape_of(table), axis, shape_of(indices)));
}

Term Builder::scatter(mlir::Value destination, mlir::Value indices, mlir::Value updates,
                      int64_t axis, std::optional<Reduction> kind) {
  return make<ScatterOp>(destination.getType(), destination, indices, updates, axis,
                         kind ? ReductionAttr::get(getContext(), *kind) : ReductionAttr());
}

Term Builder::put(mlir::Value destination, mlir::Value indices, mlir::Value updates, int64_t axis,
                  std::optional<Reduction> kind) {
  Term places = along_axis(*this, destination, indices, axis);
  return scatter(destination, places, reshape(updates, shape_of(places)), axis, kind);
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
  if (kind == Reduction::sum) return scalar(element, 0);
  if (kind == Reduction::prod) return scalar(element, 1);
  double greatest = std::numeric_limits<double>::infinity();
  if (auto type = mlir::dyn_cast<mlir::FloatType>(element);
      type && !llvm::APFloat::semanticsHasInf(type.getFloatSemantics())) {
    greatest = llvm::APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
  }
  return scalar(element, kind == Reduction::max ? -greatest : greatest);
}

}  // namespace abele::ir
