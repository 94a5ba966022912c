#include "abele/ops/reduce.h"

#include "frontend/op_builder.h"

namespace abele::ops {
namespace {

using detail::Accepts;
using detail::OpBuilder;

/// In rising order.
Axes axes_of(const OpBuilder& b, mlir::Value value, const AxisSelection& selection) {
  const auto all = llvm::seq(ir::rank_of(value));
  Axes axes = b.resolve_axes(value, selection.axes.value_or(Axes(all.begin(), all.end())));
  llvm::sort(axes);
  return axes;
}

/// How many elements go into each element of the result.
std::int64_t terms_of(mlir::Value value, const Axes& axes) {
  std::int64_t terms = 1;
  for (const std::int64_t axis : axes) terms *= ir::shape_of(value)[axis];
  return terms;
}

ir::Term reduced(OpBuilder& b, ir::Reduction kind, mlir::Value value, const Axes& axes,
                 bool keepdims) {
  if (kind != ir::Reduction::sum && terms_of(value, axes) == 0) {
    b.fail<ValueError>("axes {0} of {1} hold no element", to_string(axes), detail::describe(value));
  }
  const ir::Term result = b.reduce(kind, value, axes);
  if (!keepdims) return result;
  Shape shape = ir::shape_of(value);
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return b.reshape(result, shape);
}

Tensor reduction(OpBuilder b, ir::Reduction kind, const Tensor& t, const ReduceOptions& options) {
  const mlir::Value value = b.use(t, Accepts::numbers);
  return b.finish(reduced(b, kind, value, axes_of(b, value, options.axis), options.keepdims));
}

}  // namespace

Tensor sum(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"sum", where}, ir::Reduction::sum, t, options);
}

Tensor max(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"max", where}, ir::Reduction::max, t, options);
}

Tensor min(const Tensor& t, const ReduceOptions& options, Location where) {
  return reduction({"min", where}, ir::Reduction::min, t, options);
}

Tensor mean(const Tensor& t, const ReduceOptions& options, Location where) {
  OpBuilder b("mean", where);
  const mlir::Value value = b.use(t, Accepts::floats);
  const Axes axes = axes_of(b, value, options.axis);
  const ir::Term total = reduced(b, ir::Reduction::sum, value, axes, options.keepdims);
  return b.finish(total / static_cast<double>(terms_of(value, axes)));
}

}  // namespace abele::ops
