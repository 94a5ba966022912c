#include "abele/ops/shape.h"

#include <algorithm>

#include "frontend/op_builder.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::OpBuilder;

/// The type of `value` in the shape `wanted`, with any -1 inferred.
ir::TensorType reshaped(OpBuilder& b, mlir::Value value, const Shape& wanted) {
  const DType dtype = detail::dtype_in(value.getType());
  Shape shape = wanted;
  if (std::ranges::count(shape, -1) > 1) {
    b.fail<ValueError>("shape {0} has more than one -1", to_string(wanted));
  }
  if (const auto unknown = std::ranges::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    const std::int64_t others = b.type(shape, dtype).getNumElements();
    if (others == 0) b.fail<ValueError>("beside a 0, the -1 of {0} is unknown", to_string(wanted));
    *unknown = ir::count_of(value) / others;
  }
  const ir::TensorType type = b.type(shape, dtype);
  if (type.getNumElements() != ir::count_of(value)) {
    b.fail<ValueError>("{0} has {1} elements, which do not fill shape {2}", describe(value),
                       ir::count_of(value), to_string(wanted));
  }
  return type;
}

Axes permutation_of(const OpBuilder& b, mlir::Value value, const std::optional<Axes>& given) {
  if (!given) {
    const auto reversed = llvm::reverse(llvm::seq(ir::rank_of(value)));
    return {reversed.begin(), reversed.end()};
  }
  if (std::ssize(*given) != ir::rank_of(value)) {
    b.fail<ValueError>("{0} is no permutation of the axes of {1}", to_string(*given),
                       describe(value));
  }
  return b.resolve_axes(value, *given);
}

Tensor reshaped_copy(OpBuilder b, const Tensor& t, const Shape& shape) {
  const mlir::Value value = b.use(t);
  return b.finish(b.reshape(value, reshaped(b, value, shape).getShape()));
}

Tensor reshaped_view(OpBuilder b, const Tensor& t, const Shape& shape) {
  const mlir::Value value = b.use(t);
  return b.finish(b.make<ir::ViewOp>(reshaped(b, value, shape), value, mlir::DenseI64ArrayAttr()));
}

}  // namespace

Tensor reshape(const Tensor& t, const Shape& shape, Location where) {
  return reshaped_copy({"reshape", where}, t, shape);
}

Tensor reshape_(const Tensor& t, const Shape& shape, Location where) {
  return reshaped_view({"reshape_", where}, t, shape);
}

Tensor flatten(const Tensor& t, Location where) {
  return reshaped_copy({"flatten", where}, t, {-1});
}

Tensor flatten_(const Tensor& t, Location where) {
  return reshaped_view({"flatten_", where}, t, {-1});
}

Tensor transpose(const Tensor& t, const std::optional<Axes>& permutation, Location where) {
  OpBuilder b("transpose", where);
  const mlir::Value value = b.use(t);
  return b.finish(b.transpose(value, permutation_of(b, value, permutation)));
}

Tensor transpose_(const Tensor& t, const std::optional<Axes>& permutation, Location where) {
  OpBuilder b("transpose_", where);
  const mlir::Value value = b.use(t);
  const Axes axes = permutation_of(b, value, permutation);
  Shape shape;
  for (const std::int64_t axis : axes) shape.push_back(ir::shape_of(value)[axis]);
  return b.finish(
      b.make<ir::ViewOp>(b.type(shape, t.dtype()), value, b.getDenseI64ArrayAttr(axes)));
}

Tensor broadcast_to(const Tensor& t, const Shape& shape, Location where) {
  OpBuilder b("broadcast_to", where);
  const mlir::Value value = b.use(t);
  const llvm::ArrayRef<std::int64_t> sizes = ir::shape_of(value);
  const auto stretches = [](std::int64_t from, std::int64_t to) { return from == 1 || from == to; };
  if (sizes.size() > shape.size() ||
      !std::equal(sizes.rbegin(), sizes.rend(), shape.rbegin(), stretches)) {
    b.fail<ValueError>("{0} does not broadcast to {1}", describe(value), to_string(shape));
  }
  return b.finish(b.expand(value, shape));
}

}  // namespace abele::ops
