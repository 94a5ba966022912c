// The ops whose indices are known only at run time.

#include "abele/ops/indexed.h"

#include <variant>

#include "frontend/host_data.h"
#include "frontend/ops/arrays.h"

namespace abele::ops {
namespace {

using namespace detail::arrays;
using detail::Accepts;
using detail::describe;
using detail::OpBuilder;
using ir::Reduction;
using ir::Term;

/// As `take`, except that the first `batch` axes, which both operands have, go together.
Tensor taken(OpBuilder& b, Term table, Term indices, const GatherOptions& options,
             std::int64_t batch) {
  const std::int64_t axis = options.axis;
  const std::int64_t size = ir::shape_of(table)[axis];
  const ir::TensorType result =
      with_axis_replaced(b, table, axis, ir::shape_of(indices).drop_front(batch));
  if (size == 0 && options.zero_OOR) return b.finish(b.constant(result, 0));

  // With its own axes as one, `indices` can be spread over the other axes of the table.
  Shape flat = ir::shape_of(indices).take_front(batch);
  flat.push_back(mlir::ShapedType::getNumElements(ir::shape_of(indices).drop_front(batch)));
  Axes own(batch, 0);
  own.push_back(axis);
  const auto spread = [&](mlir::Value each) {
    return b.spread(b.reshape(each, flat),
                    with_axis_replaced(b, table, axis, flat.back()).getShape(),
                    ir::other_axes(own, ir::rank_of(table)));
  };
  const Term at = positions(b, indices, size, options.zero_OOR ? Stray::clamps : stray_in_gather());
  Term value = b.gather(table, spread(at), axis);
  if (options.zero_OOR) value = b.mask(spread(in_range(indices, size)), value);
  return b.finish(b.reshape(value, result.getShape()));
}

Tensor taken(OpBuilder b, const Tensor& t, const Tensor& indices, const GatherOptions& options) {
  const Term table = b.use(t);
  return taken(b, table, b.use(indices, Accepts::integers),
               {b.resolve_axis(table, options.axis), options.zero_OOR}, /*batch=*/0);
}

/// The part of `value` that `indices` spans on all axes but `whole`, from the first element on.
Box corner(const OpBuilder& b, mlir::Value value, mlir::Value indices,
           std::optional<std::int64_t> whole = {}) {
  Box box(ir::shape_of(value));
  bool fits = ir::rank_of(value) == ir::rank_of(indices);
  for (std::int64_t axis = 0; fits && axis < ir::rank_of(value); ++axis) {
    if (axis != whole) box.sizes[axis] = ir::shape_of(indices)[axis];
    fits = box.sizes[axis] <= ir::shape_of(value)[axis];
  }
  if (!fits) b.reject<ValueError>("indices {0} do not fit {1}", describe(indices), describe(value));
  return box;
}

/// `at` holds positions, and may be smaller than `destination` on the other axes.
Term scattered(OpBuilder& b, Term destination, Term at, Term updates, std::int64_t axis,
               std::optional<Reduction> kind = {}) {
  b.require_same_dtype(destination, updates);
  const Box box = corner(b, destination, at, axis);
  const Term part = b.scatter(box.of(destination), at, updates, axis, kind);
  return b.insert(destination, part, box.starts, box.steps);
}

std::optional<Reduction> reduction_named(const OpBuilder& b, const std::string& name) {
  if (name == "sum") return Reduction::sum;
  if (name == "min") return Reduction::min;
  if (name == "max") return Reduction::max;
  if (name == "none") return std::nullopt;
  b.fail<ValueError>("reduction must be 'sum', 'min', 'max' or 'none', got '{0}'", name);
}

Term spread_over(OpBuilder& b, Term indices, mlir::Value data, std::int64_t axis) {
  Shape shape = ir::shape_of(indices);
  if (shape.size() == 1) shape.insert(shape.begin(), axis, 1);
  shape.resize(std::max<std::size_t>(shape.size(), ir::rank_of(data)), 1);
  return stretched(b, "indices", b.reshape(indices, shape), ir::shape_of(data));
}

Term initial_values_of(OpBuilder& b, mlir::Value data, std::int64_t axis,
                       const ScatterReduceOptions& options) {
  if (!options.initial_values) {
    if (!options.axis_size) b.fail<ValueError>("expected initial_values or axis_size");
    return b.constant(with_axis_replaced(b, data, axis, *options.axis_size), 0);
  }
  const Term initial = b.use(*options.initial_values);
  if (ir::rank_of(initial) != ir::rank_of(data)) {
    b.fail<ValueError>("ranks differ: data {0}, initial_values {1}", describe(data),
                       describe(initial));
  }
  if (options.axis_size && *options.axis_size != ir::shape_of(initial)[axis]) {
    b.fail<ValueError>("axis_size is {0}, but initial_values is {1}", *options.axis_size,
                       describe(initial));
  }
  return initial;
}

std::int64_t class_count(OpBuilder& b, const Operand& num_classes) {
  const auto* tensor = std::get_if<Tensor>(&num_classes.value);
  if (tensor != nullptr && !tensor->is_constant()) {
    b.fail<ValueError>("num_classes must be a constant, but is '{0}'", tensor->name());
  }
  const HostArray count = detail::fitted(
      b, tensor != nullptr ? *detail::row_of(*tensor).data : detail::array_of(num_classes), int64);
  if (count.size() != 1) {
    b.fail<ValueError>("num_classes must have one element, got shape {0}",
                       to_string(count.shape()));
  }
  return count.item<std::int64_t>();
}

/// The positions that a dynamic slice covers along one axis.
struct Run {
  std::int64_t axis;
  Term at;
};

std::vector<Run> runs_of(OpBuilder& b, mlir::Value value, const Tensor& index,
                         const DynamicWindow& window) {
  const Term given = b.use(index, Accepts::integers);
  const Axes axes = b.resolve_axes(value, window.axes);
  if (window.sizes.size() != axes.size() || index.nelms() != std::ssize(axes)) {
    b.fail<ValueError>("axes {0} need a start and a size each, got index {1} and sizes {2}",
                       to_string(window.axes), describe(given), to_string(window.sizes));
  }
  const Term starts = b.reshape(given, {index.nelms()});
  std::vector<Run> runs;
  for (const auto [place, axis, size] : llvm::enumerate(axes, window.sizes)) {
    const std::int64_t whole = ir::shape_of(value)[axis];
    if (size < 0 || size > whole) {
      b.fail<ValueError>("size {0} does not fit axis {1} of {2}", size, axis, describe(value));
    }
    const mlir::Type element = index_element(b, whole);
    const Term start = start_below(b, b.slice_axis(starts, 0, place, 1), whole - size + 1);
    const Term first = b.broadcast_to(b.convert(start, element), size);
    runs.push_back({axis, first + b.iota(size, 0, element)});
  }
  return runs;
}

Term updated(OpBuilder& b, Term value, const Tensor& index, const Tensor& t_update,
             const DynamicWindow& window) {
  const std::vector<Run> runs = runs_of(b, value, index, window);
  Term update = b.use(t_update);
  b.require_same_dtype(value, update);
  // Each part is cut from the one before it, and is put back in the reverse order.
  std::vector<Term> parts = {value};
  for (const Run& run : runs) parts.push_back(b.take(parts.back(), run.at, run.axis));
  if (parts.back().getType() != update.getType()) {
    b.reject<ValueError>("the slice is {0}, but t_update is {1}", describe(parts.back()),
                         describe(update));
  }
  for (std::size_t step = runs.size(); step-- > 0;) {
    update = b.put(parts[step], runs[step].at, update, runs[step].axis);
  }
  return update;
}

}  // namespace

Tensor gather(const Tensor& t, const Tensor& indices, const GatherOptions& options,
              Location where) {
  return taken({"gather", where}, t, indices, options);
}

Tensor tied_gather(const Tensor& t, const Tensor& indices, const GatherOptions& options,
                   Location where) {
  return taken({"tied_gather", where}, t, indices, options);
}

Tensor groupedgather(const Tensor& t, const Tensor& indices, const GroupedGatherOptions& options,
                     Location where) {
  OpBuilder b("groupedgather", where);
  const Term table = b.use(t);
  const Term given = b.use(indices, Accepts::integers);
  const std::int64_t axis = b.resolve_axis(table, options.axis);
  const std::int64_t groups = t.shape().front();
  if (options.group_size != 1 && (axis == 0 || options.group_size != groups)) {
    b.fail<ValueError>("{0} is not {1} groups to gather along axis {2}", describe(table),
                       options.group_size, axis);
  }
  if (axis > 0 && (indices.rank() == 0 || indices.shape().front() != groups)) {
    b.fail<ValueError>("batches differ: t {0}, indices {1}", describe(table), describe(given));
  }
  return taken(b, table, given, {axis, options.zero_OOR}, /*batch=*/axis > 0 ? 1 : 0);
}

Tensor take_along_axis(const Tensor& t, const Tensor& indices, std::int64_t axis, Location where) {
  OpBuilder b("take_along_axis", where);
  const Term table = b.use(t);
  const Term given = b.use(indices);
  axis = b.resolve_axis(table, axis);
  if (t.rank() != indices.rank()) {
    b.fail<ValueError>("ranks differ: t {0}, indices {1}", describe(table), describe(given));
  }
  Shape table_shape = t.shape();
  Shape shape = indices.shape();
  for (const std::int64_t other : ir::other_axes(axis, t.rank())) {
    if (shape[other] == 1) shape[other] = table_shape[other];
    table_shape[other] = shape[other];
  }
  b.type(shape, t.dtype());
  const Term at = b.expand(positions(b, given, table_shape[axis], stray_in_gather()), shape);
  return b.finish(b.gather(stretched(b, "t", table, table_shape), at, axis));
}

Tensor scatter(const Tensor& t, const Tensor& indices, const Tensor& values, std::int64_t axis,
               Location where) {
  OpBuilder b("scatter", where);
  const Term destination = b.use(t);
  const Term given = b.use(indices);
  const Term updates = b.use(values);
  axis = b.resolve_axis(destination, axis);
  if (indices.shape() != values.shape()) {
    b.reject<ValueError>("shapes differ: indices {0}, values {1}", describe(given),
                         describe(updates));
  }
  return b.finish(scattered(b, destination, positions(b, given, t.shape()[axis]), updates, axis));
}

Tensor scatter_reduce(const Tensor& data, const Tensor& indices, const std::string& reduction,
                      const ScatterReduceOptions& options, Location where) {
  OpBuilder b("scatter_reduce", where);
  const std::optional<Reduction> kind = reduction_named(b, reduction);
  const Term source = b.use(data, kind ? Accepts::numbers : Accepts::anything);
  const std::int64_t axis = b.resolve_axis(source, options.axis);
  Term initial = initial_values_of(b, source, axis, options);
  Term at = positions(b, b.use(indices), ir::shape_of(initial)[axis]);
  if (options.enable_index_broadcast) at = spread_over(b, at, source, axis);
  const Term updates = corner(b, source, at).of(source);
  if (!options.initial_values && kind && kind != Reduction::sum) {
    // The zeros are only for elements that receive nothing, and must not compete.
    const Term neutral = b.make<ir::ConstantOp>(
        updates.getType(), ir::neutral_element(*kind, ir::element_of(updates)));
    initial = scattered(b, initial, at, neutral, axis);
  }
  return b.finish(scattered(b, initial, at, updates, axis, kind));
}

Tensor onehot(const Tensor& t, const Operand& num_classes, const Tensor& values, std::int64_t axis,
              Location where) {
  OpBuilder b("onehot", where);
  const Term labels = b.use(t);
  const Term choices = b.use(values);
  if (values.nelms() != 2)
    b.fail<ValueError>("values must be [off, on], got {0}", describe(choices));
  const std::int64_t rank = t.rank() + 1;
  if (axis < -rank || axis >= rank)
    b.fail<ValueError>("cannot add axis {0} to {1}", axis, describe(labels));
  if (axis < 0) axis += rank;
  Shape shape = t.shape();
  shape.insert(shape.begin() + axis, class_count(b, num_classes));
  const auto choice = [&](std::int64_t which) {
    return b.expand(b.slice_axis(b.reshape(choices, {2}), 0, which, 1), shape);
  };
  const Term off = choice(0);
  const Term on = choice(1);
  const Term label = b.spread(positions(b, labels, shape[axis]), shape, axis);
  const Term is_hot =
      b.compare(ir::Comparison::eq, label, b.iota(shape, axis, ir::element_of(label)));
  return b.finish(b.select(is_hot, on, off));
}

Tensor dynamic_slice(const Tensor& t, const Tensor& index, const DynamicWindow& window,
                     Location where) {
  OpBuilder b("dynamic_slice", where);
  Term value = b.use(t);
  for (const Run& run : runs_of(b, value, index, window)) value = b.take(value, run.at, run.axis);
  return b.finish(value);
}

Tensor dynamic_update(const Tensor& t, const Tensor& index, const Tensor& t_update,
                      const DynamicWindow& window, Location where) {
  OpBuilder b("dynamic_update", where);
  return b.finish(updated(b, b.use(t), index, t_update, window));
}

Tensor dynamic_update_(const Tensor& t, const Tensor& index, const Tensor& t_update,
                       const DynamicWindow& window, Location where) {
  OpBuilder b("dynamic_update_", where);
  const Term target = b.use(t);
  return b.finish_in_place(target, updated(b, target, index, t_update, window));
}

}  // namespace abele::ops
