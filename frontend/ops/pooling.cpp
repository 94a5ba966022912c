#include "abele/ops/pooling.h"

#include "frontend/op_builder.h"
#include "frontend/ops/widened.h"
#include "frontend/ops/window.h"

namespace abele::ops {
namespace {

using detail::kFirstSpatialAxis;
using detail::OpBuilder;
using detail::Window;
using ir::Reduction;
using ir::Term;

/// Slices fuse with their consumers, but each is an op to compile. Longer kernels gather instead.
constexpr std::int64_t kMostSlices = 8;

/// Reduces windows one axis at a time, which costs the sum of the kernel's sizes, not the product.
class Pool {
 public:
  Pool(OpBuilder& b, mlir::Value input, const Shape& kernel, const PoolOptions& options) : b_(b) {
    const detail::SpatialAxes axes(b, input);
    const detail::PadType type = detail::parse_pad_type(b, "auto_pad", options.auto_pad);
    windows_ = axes.windows(kernel, options.stride, options.dilation, options.padding, type);
    spacings_ = axes.or_default("in_dilations", options.in_dilations, 1);
    out_pads_ = axes.or_default("out_pads", options.out_pads, 0, 2);
    for (const auto [size, spacing, window] : llvm::zip(axes.sizes(), spacings_, windows_)) {
      const std::int64_t length = (size - 1) * spacing + 1;
      positions_.push_back(axes.slide(window, length, type, options.ceil_mode));
      window.high = std::max<std::int64_t>(window.span(positions_.back()) - window.low - length, 0);
    }
  }

  /// `kind` is `sum` or `max`.
  Term reduce(Reduction kind, Term value) const {
    for (const auto [i, window] : llvm::enumerate(windows_)) {
      const std::int64_t axis = kFirstSpatialAxis + i;
      value = surrounded(value, axis, window.low, window.high, spacings_[i], kind);
      value = window.kernel <= kMostSlices ? by_slices(kind, value, axis, window, positions_[i])
                                           : by_gather(kind, value, axis, window, positions_[i]);
    }
    return value;
  }

  Tensor finish(Term value) const {
    for (const std::size_t i : llvm::seq(windows_.size())) {
      value = surrounded(value, kFirstSpatialAxis + i, out_pads_[i], out_pads_[windows_.size() + i],
                         1, Reduction::sum);
    }
    return b_.finish(value);
  }

 private:
  /// `value`, spaced out and padded along `axis` with the neutral element of `kind`.
  Term surrounded(Term value, std::int64_t axis, std::int64_t low, std::int64_t high,
                  std::int64_t spacing, Reduction kind) const {
    if (low == 0 && high == 0 && spacing == 1) return value;
    Shape shape = ir::shape_of(value);
    Shape starts(shape.size(), 0);
    Shape steps(shape.size(), 1);
    shape[axis] = low + (shape[axis] - 1) * spacing + 1 + high;
    starts[axis] = low;
    steps[axis] = spacing;
    const Term padding = b_.make<ir::ConstantOp>(b_.type(shape, detail::dtype_in(value.getType())),
                                                 ir::neutral_element(kind, ir::element_of(value)));
    return b_.insert(padding, value, starts, steps);
  }

  Term by_slices(Reduction kind, Term value, std::int64_t axis, const Window& window,
                 std::int64_t positions) const {
    Term total = b_.slice_axis(value, axis, 0, positions, window.stride);
    for (const std::int64_t tap : llvm::seq<std::int64_t>(1, window.kernel)) {
      const Term next = b_.slice_axis(value, axis, tap * window.dilation, positions, window.stride);
      total = kind == Reduction::sum ? total + next : b_.make<ir::MaxOp>(total, next);
    }
    return total;
  }

  Term by_gather(Reduction kind, Term value, std::int64_t axis, const Window& window,
                 std::int64_t positions) const {
    Shape gathered = ir::shape_of(value);
    gathered[axis] = window.kernel;
    gathered.insert(gathered.begin() + axis, positions);
    const mlir::Type index = b_.type(gathered, int64).getElementType();
    const auto steps = [&](std::int64_t along, std::int64_t step) {
      return b_.iota({positions, window.kernel}, along, index) * static_cast<double>(step);
    };
    const Term starts = steps(0, window.stride);
    return b_.reduce(kind, b_.take(value, starts + steps(1, window.dilation), axis), axis + 1);
  }

  OpBuilder& b_;
  std::vector<Window> windows_;
  Shape spacings_;
  Shape out_pads_;
  Shape positions_;
};

}  // namespace

Tensor average_pool(const Tensor& t, const Shape& kernel_size, const PoolOptions& options,
                    Location where) {
  OpBuilder b("average_pool", where);
  const Term input = detail::use_real(b, t);
  const Pool pool(b, input, kernel_size, options);
  const Term sums = pool.reduce(Reduction::sum, detail::floating(input));
  Shape plane = t.shape();
  plane[0] = plane[1] = 1;
  const Term counts = pool.reduce(Reduction::sum, b.constant(ir::type_of(sums).clone(plane), 1));
  // A window that holds only padding gives 0.
  const Term divisors = b.make<ir::MaxOp>(counts, b.constant_like(counts, 1));
  return pool.finish(detail::typed_as(sums / b.broadcast_to(divisors, ir::shape_of(sums)), input));
}

Tensor max_pool(const Tensor& t, const Shape& kernel_size, const PoolOptions& options,
                Location where) {
  OpBuilder b("max_pool", where);
  const Term input = b.use(t, detail::Accepts::numbers);
  const Pool pool(b, input, kernel_size, options);
  return pool.finish(detail::typed_as(pool.reduce(Reduction::max, detail::widened(input)), input));
}

}  // namespace abele::ops
