#include "autodiff/gradient_sums.h"

namespace abele::autodiff {
namespace {

/// A slice is added in place if it is at most this fraction of the whole. The gradients of larger
/// ones are few, and their sum fuses better.
constexpr int64_t kSmallSliceDivisor = 8;

bool is_zero(mlir::Value value) {
  auto constant = value.getDefiningOp<ir::ConstantOp>();
  return constant && mlir::cast<mlir::FloatAttr>(constant.getValue()).getValue().isZero();
}

}  // namespace

void GradientSums::add(mlir::Value value, mlir::Value gradient) {
  if (!gradient || !ir::is_float(ir::element_of(value))) return;
  mlir::Value& sum = sums_[value];
  sum = sum ? plus(b_.convert(sum, accumulator_element(value)), gradient)
            : b_.convert(gradient, gradient_element(value));
}

mlir::Value GradientSums::read(mlir::Value value, mlir::Type element) {
  const mlir::Value sum = find(value);
  return sum ? b_.convert(sum, element) : b_.constant(ir::type_of(value).clone(element), 0);
}

// The gradient of a gather or a slice is mostly zeros. Adding only the rest keeps the work of
// reading a sequence step by step linear in its length.
mlir::Value GradientSums::plus(mlir::Value sum, mlir::Value term) {
  const mlir::Type element = ir::element_of(sum);
  if (auto scatter = term.getDefiningOp<ir::ScatterOp>();
      scatter && scatter.getKind() == ir::Reduction::sum && is_zero(scatter.getDestination())) {
    return b_.scatter(sum, scatter.getIndices(), b_.convert(scatter.getUpdates(), element),
                      scatter.getAxisAttr().getInt(), ir::Reduction::sum);
  }
  if (auto insert = term.getDefiningOp<ir::InsertOp>();
      insert && is_zero(insert.getDestination()) &&
      ir::count_of(insert.getUpdate()) <= ir::count_of(sum) / kSmallSliceDivisor) {
    const ir::Term part = b_.convert(insert.getUpdate(), element);
    const ir::Term before =
        b_.slice(sum, insert.getStarts(), ir::shape_of(part), insert.getSteps());
    return b_.insert(sum, before + part, insert.getStarts(), insert.getSteps());
  }
  return b_.term(sum) + b_.convert(term, element);
}

mlir::Type gradient_element(mlir::Value value) {
  const mlir::Type element = ir::element_of(value);
  return ir::bytes_of(element) == 1 ? accumulator_element(value) : element;
}

mlir::Type accumulator_element(mlir::Value value) {
  const mlir::Type element = ir::element_of(value);
  return ir::is_narrow_float(element) ? mlir::Float32Type::get(value.getContext()) : element;
}

}  // namespace abele::autodiff
