#include "abele/ops/shape.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <variant>

#include "frontend/host_data.h"
#include "frontend/ops/arrays.h"

namespace abele::ops {
namespace {

using namespace detail::arrays;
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

long double precisely(Number number) {
  return std::visit([](auto value) { return static_cast<long double>(value); }, number.value());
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

Tensor squeeze(const Tensor& t, const std::optional<Axes>& axes, Location where) {
  OpBuilder b("squeeze", where);
  const mlir::Value value = b.use(t);
  const Axes dropped = b.resolve_axes(value, axes.value_or(Axes()));
  Shape shape;
  for (const auto [axis, size] : llvm::enumerate(ir::shape_of(value))) {
    if (axes ? !llvm::is_contained(dropped, static_cast<std::int64_t>(axis)) : size != 1) {
      shape.push_back(size);
    } else if (size != 1) {
      b.fail<ValueError>("axis {0} of {1} does not have size 1", axis, describe(value));
    }
  }
  return b.finish(b.reshape(value, shape));
}

Tensor expand_dims(const Tensor& t, const Axes& axis, Location where) {
  OpBuilder b("expand_dims", where);
  const mlir::Value value = b.use(t);
  const std::int64_t rank = t.rank() + std::ssize(axis);
  Shape shape = b.type(Shape(rank, 1), t.dtype()).getShape();
  Axes added;
  for (const std::int64_t given : axis) {
    const std::int64_t position = given < 0 ? given + rank : given;
    if (position < 0 || position >= rank || llvm::is_contained(added, position)) {
      b.fail<ValueError>("cannot add axes {0} to {1}", to_string(axis), describe(value));
    }
    added.push_back(position);
  }
  for (const auto [kept, size] : llvm::zip(ir::other_axes(added, rank), ir::shape_of(value))) {
    shape[kept] = size;
  }
  return b.finish(b.reshape(value, shape));
}

Tensor broadcast_to(const Tensor& t, const Shape& shape, Location where) {
  OpBuilder b("broadcast_to", where);
  return b.finish(stretched(b, "t", b.use(t), shape));
}

Tensor tile(const Tensor& t, const std::vector<std::int64_t>& reps, Location where) {
  OpBuilder b("tile", where);
  const mlir::Value source = b.use(t);
  Shape shape = t.shape();
  if (reps.size() > shape.size()) shape.insert(shape.begin(), reps.size() - shape.size(), 1);
  ir::Term value = b.reshape(source, b.type(shape, t.dtype()).getShape());
  for (const auto [from_last, count] : llvm::enumerate(llvm::reverse(reps))) {
    if (count == 1) continue;
    const auto axis = static_cast<std::int64_t>(shape.size() - 1 - from_last);
    const ir::TensorType repeated = with_axis_replaced(b, value, axis, {count, shape[axis]});
    shape[axis] *= count;
    value = b.reshape(b.spread(value, repeated.getShape(), axis), shape);
  }
  return b.finish(value);
}

Tensor arange(Number start, Number stop, const ArangeOptions& options, Location where) {
  OpBuilder b("arange", where);
  const std::array numbers = {start, stop, options.step};
  const bool is_real = llvm::any_of(
      numbers, [](Number number) { return std::holds_alternative<double>(number.value()); });
  const DType dtype = options.dtype.value_or(is_real ? float32 : int32);
  // With 64 significant bits or more, this is exact for integers. NumPy measures floats in double.
  const auto [first, end, step] =
      std::array{precisely(start), precisely(stop), precisely(options.step)};
  const long double steps =
      is_real ? static_cast<double>(end - first) / static_cast<double>(step) : (end - first) / step;
  if (!std::isfinite(steps) || steps > detail::kMaxTensorBytes) {
    b.fail<ValueError>("too many steps of {0} lie between {1} and {2}",
                       describe(to_double(options.step)), describe(to_double(start)),
                       describe(to_double(stop)));
  }
  const auto count = static_cast<std::int64_t>(std::ceil(std::max(steps, 0.0L)));
  const ir::TensorType result = b.type({count}, dtype);
  const ir::Term index = b.convert(b.iota({count}, 0, b.getI64Type()),
                                   is_real ? mlir::Type(b.getF64Type()) : b.getI64Type());
  const ir::Term offset = index * b.filled(index, detail::array_of(options.step));
  const ir::Term value =
      b.convert(offset + b.filled(index, detail::array_of(start)), result.getElementType());
  b.require(value, detail::Accepts::numbers);
  if (count > 0 && is_int(dtype)) {
    // Both ends must fit.
    detail::fitted(b, detail::array_of(start), dtype);
    const long double last = first + ((count - 1) * step);
    const bool fits_int64 = !is_real && last <= std::numeric_limits<std::int64_t>::max();
    detail::fitted(
        b, detail::array_of(fits_int64 ? Number(static_cast<std::int64_t>(last)) : Number(last)),
        dtype);
  }
  return b.finish(value);
}

}  // namespace abele::ops
