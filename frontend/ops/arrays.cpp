#include "frontend/ops/arrays.h"

#include <algorithm>
#include <variant>

namespace abele::detail::arrays {
namespace {

using ir::Comparison;
using ir::Term;

/// With their sign, in a type that also holds `size`.
Term holding(Term indices, std::int64_t size) {
  ir::Builder& b = indices.builder();
  const mlir::Type element = ir::element_of(indices);
  const unsigned width =
      std::max(element.getIntOrFloatBitWidth(), index_element(b, size).getIntOrFloatBitWidth());
  return b.convert(indices, ir::is_unsigned(element) ? b.getIntegerType(width, /*isSigned=*/false)
                                                     : b.getIntegerType(width));
}

std::int64_t lowest_index(mlir::Value indices, std::int64_t size) {
  return ir::is_unsigned(ir::element_of(indices)) ? 0 : -size;
}

Term checked(OpBuilder& b, Term indices, std::int64_t lowest, std::int64_t bound,
             std::string_view noun) {
  const std::string subject = llvm::formatv("{0}: {1}", b.function, noun);
  return b.make<ir::CheckIndexOp>(indices.getType(), indices, bound, subject, lowest);
}

}  // namespace

double to_double(Number number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number.value());
}

std::pair<Term, Term> use_both(OpBuilder& b, const Operand& lhs, const Operand& rhs) {
  const auto* leader = std::get_if<Tensor>(&lhs.value);
  if (leader == nullptr) leader = std::get_if<Tensor>(&rhs.value);
  if (leader == nullptr) b.fail<TypeError>("no operand is a tensor");
  const auto use = [&](const Operand& operand) {
    const auto* data = std::get_if<HostView>(&operand.value);
    if (data != nullptr && data->size() == 0) b.fail<ValueError>("the host data is empty");
    return b.use(operand, leader->dtype());
  };
  return {use(lhs), use(rhs)};
}

Term is_nan(Term value) { return value.builder().compare(Comparison::ne, value, value); }

Term is_finite(Term value) {
  ir::Builder& b = value.builder();
  if (!ir::is_float(ir::element_of(value))) return b.compare(Comparison::eq, value, value);
  return b.compare(Comparison::lt, b.make<ir::AbsOp>(value), kInfinity);
}

Axes axes_of(const OpBuilder& b, mlir::Value value, const ops::AxisSelection& selection) {
  const auto every = llvm::seq(ir::rank_of(value));
  Axes axes = b.resolve_axes(value, selection.axes.value_or(Axes(every.begin(), every.end())));
  llvm::sort(axes);
  return axes;
}

std::int64_t size_along(mlir::Value value, llvm::ArrayRef<std::int64_t> axes) {
  std::int64_t size = 1;
  for (const std::int64_t axis : axes) size *= ir::shape_of(value)[axis];
  return size;
}

void require_elements(const OpBuilder& b, mlir::Value value, const Axes& axes) {
  if (size_along(value, axes) == 0) {
    b.fail<ValueError>("axes {0} of {1} hold no element", to_string(axes), describe(value));
  }
}

Term with_kept_axes(Term result, mlir::Value input, const Axes& axes, bool keep) {
  if (!keep) return result;
  Shape shape = ir::shape_of(input);
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return result.builder().reshape(result, shape);
}

ir::TensorType with_axis_replaced(OpBuilder& b, mlir::Value value, std::int64_t axis,
                                  llvm::ArrayRef<std::int64_t> sizes) {
  Shape shape = ir::shape_of(value).take_front(axis);
  llvm::append_range(shape, sizes);
  llvm::append_range(shape, ir::shape_of(value).drop_front(axis + 1));
  return b.type(shape, dtype_in(value.getType()));
}

void require_stretches(OpBuilder& b, std::string_view name, mlir::Value value,
                       llvm::ArrayRef<std::int64_t> shape) {
  const llvm::ArrayRef<std::int64_t> sizes = ir::shape_of(value);
  const auto stretches = [](std::int64_t from, std::int64_t to) { return from == 1 || from == to; };
  if (sizes.size() > shape.size() ||
      !std::equal(sizes.rbegin(), sizes.rend(), shape.rbegin(), stretches)) {
    b.reject<ValueError>("{0} is {1}, which does not broadcast to {2}", name, describe(value),
                         to_string(shape.vec()));
  }
}

Term stretched(OpBuilder& b, std::string_view name, mlir::Value value,
               llvm::ArrayRef<std::int64_t> shape) {
  require_stretches(b, name, value, shape);
  return b.expand(value, shape);
}

Term diagonal(Term value) {
  ir::Builder& b = value.builder();
  const std::int64_t axis = ir::rank_of(value) - 2;
  const std::int64_t rows = ir::shape_of(value)[axis];
  const std::int64_t columns = ir::shape_of(value).back();
  Shape flat = ir::shape_of(value).drop_back();
  flat.back() *= columns;
  return b.slice_axis(b.reshape(value, flat), axis, 0, std::min(rows, columns), columns + 1);
}

Box::Box(llvm::ArrayRef<std::int64_t> shape)
    : starts(shape.size(), 0), sizes(shape.vec()), steps(shape.size(), 1) {}

void Box::narrow(const Blame& blame, std::int64_t axis, const Range& part) {
  if (part.step == 0) blame.fail<ValueError>("the step along axis {0} is 0", axis);
  const std::int64_t size = sizes[axis];
  const bool rises = part.step > 0;
  const std::int64_t first = rises ? 0 : -1;
  const std::int64_t last = size + first;
  const auto resolve = [&](std::optional<std::int64_t> bound, std::int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, first, last) : otherwise;
  };
  const std::int64_t start = resolve(part.start, rises ? first : last);
  const std::int64_t stop = resolve(part.stop, rises ? last : first);
  const std::int64_t distance = rises ? stop - start : start - stop;
  sizes[axis] = distance > 0 ? 1 + std::abs((distance - 1) / part.step) : 0;
  // What is never used may be huge, and would overflow in index arithmetic.
  if (sizes[axis] > 0) starts[axis] = start;
  if (sizes[axis] > 1) steps[axis] = part.step;
}

Stray stray_in_gather() { return building_for_popxl() ? Stray::clamps : Stray::faults; }

Term positions(OpBuilder& b, Term indices, std::int64_t size, Stray stray) {
  b.require(indices, Accepts::integers);
  const mlir::Type element = index_element(b, size);
  if (size == 0) {
    if (ir::count_of(indices) == 0) return b.convert(indices, element);
    b.fail<IndexError>("{0} indexes an axis of size 0", describe(indices));
  }
  Term index = holding(indices, size);
  const std::int64_t lowest = lowest_index(index, size);
  if (stray == Stray::faults) {
    index = checked(b, index, lowest, size, "index");
  } else {
    index = b.make<ir::MinOp>(index, b.constant_like(index, static_cast<double>(size - 1)));
    index = b.make<ir::MaxOp>(index, b.constant_like(index, static_cast<double>(lowest)));
  }
  index = b.convert(index, element);
  if (lowest == 0) return index;
  const Term from_end = index + static_cast<double>(size);
  return b.select(b.compare(Comparison::lt, index, 0.0), from_end, index);
}

Term start_below(OpBuilder& b, Term start, std::int64_t bound) {
  return checked(b, holding(start, bound), 0, bound, "start");
}

Term in_range(Term indices, std::int64_t size) {
  ir::Builder& b = indices.builder();
  const Term index = holding(indices, size);
  const Term below = b.compare(Comparison::lt, index, static_cast<double>(size));
  const auto lowest = static_cast<double>(lowest_index(index, size));
  return b.make<ir::AndOp>(below, b.compare(Comparison::ge, index, lowest));
}

mlir::Type index_element(ir::Builder& b, std::int64_t size) {
  return b.getIntegerType(size > std::numeric_limits<std::int32_t>::max() ? 64 : 32);
}

}  // namespace abele::detail::arrays
