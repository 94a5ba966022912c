// The ops that go by the order of elements.

#include "abele/ops/sort.h"

#include "frontend/ops/arrays.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using namespace detail::arrays;
using detail::Accepts;
using detail::describe;
using detail::OpBuilder;
using ir::Term;

/// `axis`, resolved. Its indices must fit in int32.
std::int64_t ordered_axis(OpBuilder& b, mlir::Value value, std::int64_t given) {
  const std::int64_t axis = b.resolve_axis(value, given);
  if (!index_element(b, ir::shape_of(value)[axis]).isInteger(32)) {
    b.fail<ValueError>("axis {0} of {1} is too long for int32 indices", axis, describe(value));
  }
  return axis;
}

Term order_of(OpBuilder& b, mlir::Value value, std::int64_t axis, bool descending = false) {
  return b.make<ir::ArgsortOp>(b.type(ir::shape_of(value), int32), value, axis, descending);
}

Tensor index_of_extreme(OpBuilder b, ir::Reduction kind, const Tensor& t,
                        const ArgOptions& options) {
  const Term x = detail::widened(b.use(t, Accepts::numbers));
  const std::int64_t axis = ordered_axis(b, x, options.dim);
  require_elements(b, x, {axis});
  const llvm::ArrayRef<std::int64_t> shape = ir::shape_of(x);
  const Term extreme = b.spread(b.reduce(kind, x, axis), shape, axis);
  const Term equals = b.compare(ir::Comparison::eq, x, extreme);
  const Term wins = b.make<ir::OrOp>(equals, is_nan(x));
  const Term index = b.iota(shape, axis, b.getI32Type());
  const Term last = b.constant_like(index, static_cast<double>(shape[axis] - 1));
  const Term first = b.reduce(ir::Reduction::min, b.select(wins, index, last), axis);
  return b.finish(with_kept_axes(first, x, {axis}, options.keepdim));
}

}  // namespace

Tensor argmax(const Tensor& t, const ArgOptions& options, Location where) {
  return index_of_extreme({"argmax", where}, ir::Reduction::max, t, options);
}

Tensor argmin(const Tensor& t, const ArgOptions& options, Location where) {
  return index_of_extreme({"argmin", where}, ir::Reduction::min, t, options);
}

Tensor argsort(const Tensor& t, std::int64_t axis, Location where) {
  OpBuilder b("argsort", where);
  const Term x = b.use(t, Accepts::numbers);
  return b.finish(order_of(b, x, ordered_axis(b, x, axis)));
}

Tensor sort(const Tensor& t, std::int64_t axis, Location where) {
  OpBuilder b("sort", where);
  const Term x = b.use(t, Accepts::numbers);
  axis = ordered_axis(b, x, axis);
  return b.finish(b.gather(x, order_of(b, x, axis), axis));
}

std::pair<Tensor, Tensor> topk(const Tensor& t, std::int64_t k, const TopkOptions& options,
                               Location where) {
  OpBuilder b("topk", where);
  const Term x = b.use(t, Accepts::numbers);
  const std::int64_t axis = ordered_axis(b, x, options.axis);
  if (k < 0 || k > ir::shape_of(x)[axis]) {
    b.fail<ValueError>("cannot take {0} elements along axis {1} of {2}", k, axis, describe(x));
  }
  const Term indices = b.slice_axis(order_of(b, x, axis, options.largest), axis, 0, k);
  return {b.finish(b.gather(x, indices, axis)), b.finish(indices)};
}

Tensor median(const Tensor& t, const ReduceOptions& options, Location where) {
  OpBuilder b("median", where);
  const Term x = b.use(t, Accepts::numbers);
  const Axes axes = axes_of(b, x, options.axis);
  require_elements(b, x, axes);
  auto permutation = ir::other_axes(axes, t.rank());
  const std::int64_t count = size_along(x, axes);
  const Shape matrix = {size_along(x, permutation), count};
  llvm::append_range(permutation, axes);
  const Term turned = b.transpose(x, permutation);
  const Term rows = b.reshape(turned, matrix);
  const Term order = order_of(b, rows, ordered_axis(b, rows, 1));
  const auto ranked = [&](std::int64_t place) {
    return b.gather(rows, b.slice_axis(order, 1, place, 1), 1);
  };
  const Term greatest = ranked(count - 1);
  const Term middle = ranked((count - 1) / 2);
  const Term result = b.reshape(b.select(is_nan(greatest), greatest, middle),
                                ir::shape_of(turned).drop_back(axes.size()));
  return b.finish(with_kept_axes(result, x, axes, options.keepdims));
}

}  // namespace abele::ops
