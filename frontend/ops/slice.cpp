// The ops that cut tensors and join them.

#include "abele/ops/slice.h"

#include <algorithm>

#include "frontend/host_data.h"
#include "frontend/ops/arrays.h"

namespace abele::ops {
namespace {

using namespace detail::arrays;
using detail::describe;
using detail::OpBuilder;
using ir::Term;

/// Each part is an op, and an empty axis would split any number of ways.
constexpr std::int64_t kMostParts = 1 << 20;

using Values = llvm::SmallVector<mlir::Value>;

Box box_of(const OpBuilder& b, mlir::Value value, const SliceOptions& options) {
  const Shape lengths = {std::ssize(options.start), std::ssize(options.stop),
                         std::ssize(options.step), std::ssize(options.axis)};
  const std::int64_t count = std::ranges::max(lengths);
  if (llvm::any_of(lengths, [&](std::int64_t length) { return length != 0 && length != count; })) {
    b.fail<ValueError>("start, stop, step and axis differ in length: {0}", to_string(lengths));
  }
  const auto leading = llvm::seq(count);
  const Axes axes = b.resolve_axes(
      value, options.axis.empty() ? Axes(leading.begin(), leading.end()) : options.axis);
  Box box(ir::shape_of(value));
  for (const std::int64_t index : leading) {
    const auto entry = [&](const SliceOptions::Bounds& list) {
      return list.empty() ? std::nullopt : list[index];
    };
    box.narrow(b, axes[index],
               {entry(options.start), entry(options.stop), entry(options.step).value_or(1)});
  }
  return box;
}

std::vector<Tensor> parts_of(OpBuilder& b, mlir::Value value, const Shape& sizes,
                             std::int64_t axis) {
  std::vector<Tensor> parts;
  parts.reserve(sizes.size());
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(b.finish(b.slice_axis(value, axis, size == 0 ? 0 : start, size)));
    start += size;
  }
  return parts;
}

Values use_all(OpBuilder& b, const std::vector<Tensor>& ts) {
  if (ts.empty()) b.fail<ValueError>("expected at least one tensor");
  Values values;
  for (const Tensor& t : ts) {
    values.push_back(b.use(t));
    if (t.dtype() != ts.front().dtype()) {
      b.fail<TypeError>("dtypes differ: {0} and {1}; cast one of them", describe(values.front()),
                        describe(values.back()));
    }
  }
  return values;
}

ir::TensorType joined_type(OpBuilder& b, const Values& values, std::int64_t axis) {
  const llvm::ArrayRef<std::int64_t> first = ir::shape_of(values.front());
  std::int64_t size = 0;
  for (const mlir::Value value : values) {
    const llvm::ArrayRef<std::int64_t> shape = ir::shape_of(value);
    if (shape.size() != first.size() || shape.take_front(axis) != first.take_front(axis) ||
        shape.drop_front(axis + 1) != first.drop_front(axis + 1)) {
      b.reject<ValueError>("{0} and {1} may differ only along axis {2}", describe(values.front()),
                           describe(value), axis);
    }
    size += shape[axis];
    if (size > detail::kMaxTensorBytes) break;
  }
  return with_axis_replaced(b, values.front(), axis, size);
}

Term rolled(Term value, std::int64_t shift, std::int64_t axis) {
  ir::Builder& b = value.builder();
  const std::int64_t size = ir::shape_of(value)[axis];
  const std::int64_t moved = size == 0 ? 0 : llvm::mod(shift, size);
  if (moved == 0) return value;
  return b.concat(
      {b.slice_axis(value, axis, size - moved, moved), b.slice_axis(value, axis, 0, size - moved)},
      axis);
}

}  // namespace

Tensor slice(const Tensor& t, const SliceOptions& options, Location where) {
  OpBuilder b("slice", where);
  const Term value = b.use(t);
  return b.finish(box_of(b, value, options).of(value));
}

Tensor slice_(const Tensor& t, const SliceOptions& options, Location where) {
  OpBuilder b("slice_", where);
  const Term value = b.use(t);
  const Box box = box_of(b, value, options);
  return b.finish(
      b.make<ir::SliceViewOp>(b.type(box.sizes, t.dtype()), value, box.starts, box.steps));
}

Tensor subsample(const Tensor& t, const std::vector<std::int64_t>& strides, Location where) {
  OpBuilder b("subsample", where);
  const Term value = b.use(t);
  if (llvm::any_of(strides, [](std::int64_t stride) { return stride < 1; })) {
    b.fail<ValueError>("strides {0} must be positive", to_string(strides));
  }
  return b.finish(box_of(b, value, {.step = {strides.begin(), strides.end()}}).of(value));
}

std::vector<Tensor> split(const Tensor& t, std::int64_t splits, std::int64_t axis, Location where) {
  OpBuilder b("split", where);
  const Term value = b.use(t);
  axis = b.resolve_axis(value, axis);
  const std::int64_t size = ir::shape_of(value)[axis];
  if (splits > kMostParts)
    b.fail<ValueError>("{0} parts are above the limit of {1}", splits, kMostParts);
  if (splits < 1 || size % splits != 0) {
    b.fail<ValueError>("axis {0} of {1} has no {2} equal parts", axis, describe(value), splits);
  }
  return parts_of(b, value, Shape(splits, size / splits), axis);
}

std::vector<Tensor> split(const Tensor& t, const std::vector<std::int64_t>& splits,
                          std::int64_t axis, Location where) {
  OpBuilder b("split", where);
  const Term value = b.use(t);
  axis = b.resolve_axis(value, axis);
  std::int64_t left = ir::shape_of(value)[axis];
  for (const std::int64_t size : splits) left = size < 0 || size > left ? -1 : left - size;
  if (left != 0) {
    b.fail<ValueError>("sizes {0} do not make up axis {1} of {2}", to_string(splits), axis,
                       describe(value));
  }
  return parts_of(b, value, splits, axis);
}

Tensor concat(const std::vector<Tensor>& ts, std::int64_t axis, Location where) {
  OpBuilder b("concat", where);
  const Values values = use_all(b, ts);
  axis = b.resolve_axis(values.front(), axis);
  joined_type(b, values, axis);
  return b.finish(b.concat(values, axis));
}

Tensor concat_(const std::vector<Tensor>& ts, std::int64_t axis, Location where) {
  OpBuilder b("concat_", where);
  const Values values = use_all(b, ts);
  axis = b.resolve_axis(values.front(), axis);
  return b.finish(b.make<ir::ConcatViewOp>(joined_type(b, values, axis), values, axis));
}

Tensor stack(const std::vector<Tensor>& ts, std::int64_t axis, Location where) {
  OpBuilder b("stack", where);
  Values values = use_all(b, ts);
  const mlir::Value first = values.front();
  Shape shape = ir::shape_of(first);
  const std::int64_t rank = std::ssize(shape) + 1;
  if (axis < -rank || axis >= rank)
    b.fail<ValueError>("cannot add axis {0} to {1}", axis, describe(first));
  if (axis < 0) axis += rank;
  shape.insert(shape.begin() + axis, 1);
  for (mlir::Value& value : values) {
    if (value.getType() != first.getType()) {
      b.fail<ValueError>("shapes differ: {0} and {1}", describe(first), describe(value));
    }
    value = b.reshape(value, shape);
  }
  joined_type(b, values, axis);
  return b.finish(b.concat(values, axis));
}

Tensor flip(const Tensor& t, const AxisSelection& axis, Location where) {
  OpBuilder b("flip", where);
  const Term value = b.use(t);
  Box box(ir::shape_of(value));
  for (const std::int64_t each : axes_of(b, value, axis)) box.narrow(b, each, {.step = -1});
  return b.finish(box.of(value));
}

Tensor roll(const Tensor& t, const std::vector<std::int64_t>& shift, const AxisSelection& axis,
            Location where) {
  OpBuilder b("roll", where);
  Term value = b.use(t);
  if (!axis.axes) value = b.reshape(value, {t.nelms()});
  Axes axes = axis.axes.value_or(Axes{0});
  if (axes.size() == 1) axes.assign(shift.size(), std::int64_t{axes.front()});
  if (shift.size() != 1 && shift.size() != axes.size()) {
    b.fail<ValueError>("shifts {0} do not match axes {1}", to_string(shift), to_string(axes));
  }
  for (const auto [index, each] : llvm::enumerate(axes)) {
    value = rolled(value, shift[index % shift.size()], b.resolve_axis(value, each));
  }
  return b.finish(b.reshape(value, t.shape()));
}

Tensor pad(const Tensor& t, const PadWidths& pad_width, Number value, Location where) {
  OpBuilder b("pad", where);
  const Term source = b.use(t);
  if (pad_width.size() != 1 && std::ssize(pad_width) != t.rank()) {
    b.fail<ValueError>("{0} pairs of widths do not match {1}", pad_width.size(), describe(source));
  }
  Shape low;
  Shape high;
  Shape shape = t.shape();
  for (const auto [axis, size] : llvm::enumerate(shape)) {
    const auto [before, after] = pad_width[axis % pad_width.size()];
    if (std::min(before, after) < 0 || std::max(before, after) > detail::kMaxTensorBytes) {
      b.fail<ValueError>("cannot pad axis {0} by {1} and {2}", axis, before, after);
    }
    low.push_back(before);
    high.push_back(after);
    size += before + after;
  }
  const mlir::Type element = b.type(shape, t.dtype()).getElementType();
  const HostArray filling = detail::fitted(b, detail::array_of(value), t.dtype());
  return b.finish(b.pad(source, low, high, detail::sole_value(filling, element)));
}

}  // namespace abele::ops
