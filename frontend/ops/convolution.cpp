#include "abele/ops/convolution.h"

#include "frontend/op_builder.h"
#include "frontend/ops/window.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::kFirstSpatialAxis;
using detail::OpBuilder;
using detail::PadType;
using detail::Window;

/// The checked operands of a convolution or of a transposed one.
struct Convolution {
  template <typename Options>
  Convolution(OpBuilder& builder, const Tensor& t, const Tensor& weight, const Options& options)
      : b(builder),
        input(b.use(t, detail::Accepts::floats)),
        weights(b.use(weight)),
        groups(options.groups),
        pad_type(detail::parse_pad_type(b, "pad_type", options.pad_type)),
        axes(b, input) {
    b.require_same_dtype(input, weights);
    if (groups < 1) b.fail<ValueError>("groups must be positive, got {0}", groups);
    require(weight.rank() == t.rank(), "ranks differ");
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

  Tensor finish(ir::ConvolutionKind kind, const Shape& shape) const {
    const auto each = [&](std::int64_t Window::* field) {
      return llvm::map_to_vector(windows, [&](const Window& window) { return window.*field; });
    };
    return b.finish(b.make<ir::ConvolutionOp>(b.type(shape, detail::dtype_in(input.getType())),
                                              kind, input, weights, each(&Window::stride),
                                              each(&Window::dilation), each(&Window::low), groups));
  }

  OpBuilder& b;
  mlir::Value input;
  mlir::Value weights;
  std::int64_t groups;
  PadType pad_type;
  detail::SpatialAxes axes;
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

}  // namespace

Tensor conv(const Tensor& t, const Tensor& weight, const ConvOptions& options, Location where) {
  OpBuilder b("conv", where);
  Convolution c(b, t, weight, options);
  c.require(c.channels() / c.groups == weight.shape()[1], "channels differ");
  Shape shape{c.batch(), weight.shape()[0]};
  for (const auto [size, window] : llvm::zip(c.axes.sizes(), c.windows)) {
    shape.push_back(c.axes.slide(window, size, c.pad_type));
  }
  return c.finish(ir::ConvolutionKind::forward, shape);
}

Tensor conv_transpose(const Tensor& t, const Tensor& weight, const ConvTransposeOptions& options,
                      Location where) {
  OpBuilder b("conv_transpose", where);
  Convolution c(b, t, weight, options);
  c.require(c.channels() == weight.shape()[0], "channels differ");
  c.require(c.groups <= c.channels(), "there are more groups than channels");
  Shape shape{c.batch(), weight.shape()[1] * c.groups};
  const Shape extra = c.axes.or_default("output_padding", options.output_padding, 0);
  const Shape wanted = wanted_sizes(c, shape, options.output_shape);
  for (const auto [i, window] : llvm::enumerate(c.windows)) {
    const std::int64_t unpadded = window.span(c.axes.sizes()[i]) + extra[i];
    if (!wanted.empty()) window.pad_evenly(unpadded - wanted[i], c.pad_type);
    shape.push_back(wanted.empty() ? unpadded - window.low - window.high : wanted[i]);
    c.require(shape.back() > 0, "the padding leaves no result");
  }
  return c.finish(ir::ConvolutionKind::input_grad, shape);
}

}  // namespace abele::ops
