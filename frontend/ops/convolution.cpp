#include "abele/ops/convolution.h"

#include "frontend/ops/products.h"
#include "frontend/ops/widened.h"
#include "frontend/ops/window.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace abele::detail {
namespace {

using ir::Term;

/// The checked operands of a convolution or of a transposed one.
struct Convolution {
  template <typename Options>
  Convolution(OpBuilder& builder, Term t, Term weight, const Options& options)
      : b(builder),
        input(t),
        weights(weight),
        groups(options.groups),
        pad_type(parse_pad_type(b, "pad_type", options.pad_type)),
        axes(b, input) {
    if (groups < 1) b.fail<ValueError>("groups must be positive, got {0}", groups);
    require(ir::rank_of(weights) == ir::rank_of(input), "ranks differ");
    require(channels() % groups == 0 && ir::shape_of(weights)[0] % groups == 0,
            "the groups do not divide the channels");
    windows = axes.windows(ir::shape_of(weights).drop_front(kFirstSpatialAxis), options.stride,
                           options.dilation, options.padding, pad_type);
  }

  std::int64_t batch() const { return ir::shape_of(input)[0]; }
  std::int64_t channels() const { return ir::shape_of(input)[1]; }

  void require(bool holds, std::string_view problem) const {
    if (holds) return;
    b.reject<ValueError>("{0}: input {1}, weight {2}, groups {3}", problem, describe(input),
                         describe(weights), groups);
  }

  Term make(ir::ConvolutionKind kind, mlir::Type element, const Shape& shape) const {
    const auto each = [&](std::int64_t Window::* field) {
      return llvm::map_to_vector(windows, [&](const Window& window) { return window.*field; });
    };
    const Term lhs = b.convert(input, element);
    const Term rhs = b.convert(weights, element);
    return b.make<ir::ConvolutionOp>(b.type(shape, dtype_in(lhs.getType())), kind, lhs, rhs,
                                     each(&Window::stride), each(&Window::dilation),
                                     each(&Window::low), groups);
  }

  OpBuilder& b;
  mlir::Value input;
  mlir::Value weights;
  std::int64_t groups;
  PadType pad_type;
  SpatialAxes axes;
  std::vector<Window> windows;
};

/// The spatial sizes that a transposed convolution was asked for, or none if its padding decides.
Shape wanted_sizes(const Convolution& c, const Shape& leading, llvm::ArrayRef<std::int64_t> given) {
  if (std::ssize(given) == ir::rank_of(c.input) &&
      given.take_front(kFirstSpatialAxis).equals(leading)) {
    given = given.drop_front(kFirstSpatialAxis);
  }
  if (!given.empty()) return c.axes.exactly("output_shape", given, 1);
  Shape sizes;
  if (c.pad_type == PadType::same_upper || c.pad_type == PadType::same_lower) {
    for (const auto [size, window] : llvm::zip(c.axes.sizes(), c.windows)) {
      sizes.push_back(size * window.stride);
    }
  }
  return sizes;
}

template <typename Options>
Tensor convolved(OpBuilder b, const Tensor& t, const Tensor& weight, const Options& options) {
  const Term input = use_real(b, t);
  const Term weights = b.use(weight);
  b.require_same_dtype(input, weights);
  const mlir::Type element = is_int(t.dtype()) ? b.getF64Type() : ir::element_of(input);
  return b.finish(typed_as(convolve_in(b, element, input, weights, options), input));
}

}  // namespace

Term convolve_in(OpBuilder& b, mlir::Type element, Term input, Term weights,
                 const ops::ConvOptions& options) {
  Convolution c(b, input, weights, options);
  c.require(c.channels() / c.groups == ir::shape_of(weights)[1], "channels differ");
  Shape shape{c.batch(), ir::shape_of(weights)[0]};
  for (const auto [size, window] : llvm::zip(c.axes.sizes(), c.windows)) {
    shape.push_back(c.axes.slide(window, size, c.pad_type));
  }
  return c.make(ir::ConvolutionKind::forward, element, shape);
}

Term convolve_in(OpBuilder& b, mlir::Type element, Term input, Term weights,
                 const ops::ConvTransposeOptions& options) {
  Convolution c(b, input, weights, options);
  c.require(c.channels() == ir::shape_of(weights)[0], "channels differ");
  c.require(c.groups <= c.channels(), "there are more groups than channels");
  Shape shape{c.batch(), ir::shape_of(weights)[1] * c.groups};
  const Shape extra = c.axes.or_default("output_padding", options.output_padding, 0);
  const Shape wanted = wanted_sizes(c, shape, options.output_shape);
  for (const auto [i, window] : llvm::enumerate(c.windows)) {
    const std::int64_t unpadded = window.span(c.axes.sizes()[i]) + extra[i];
    if (!wanted.empty()) window.pad_evenly(unpadded - wanted[i], c.pad_type);
    shape.push_back(wanted.empty() ? unpadded - window.low - window.high : wanted[i]);
    c.require(shape.back() > 0, "the padding leaves no result");
  }
  return c.make(ir::ConvolutionKind::input_grad, element, shape);
}

}  // namespace abele::detail

namespace abele::ops {

Tensor conv(const Tensor& t, const Tensor& weight, const ConvOptions& options, Location where) {
  return detail::convolved({"conv", where}, t, weight, options);
}

Tensor conv_transpose(const Tensor& t, const Tensor& weight, const ConvTransposeOptions& options,
                      Location where) {
  return detail::convolved({"conv_transpose", where}, t, weight, options);
}

}  // namespace abele::ops
