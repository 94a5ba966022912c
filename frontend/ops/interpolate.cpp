#include <algorithm>
#include <cmath>

#include "abele/ops/resample.h"
#include "frontend/op_builder.h"
#include "frontend/ops/choice.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using detail::choose;
using detail::describe;
using detail::OpBuilder;
using ir::Term;

/// Beyond this, float32 coordinates cannot tell neighbours apart.
constexpr std::int64_t kLongestAxis = std::int64_t{1} << 24;

/// One axis, before and after.
struct Resize {
  std::int64_t from;
  std::int64_t to;
  /// The reciprocal of the factor.
  float step;
};

/// The source coordinate of an index of the result.
using Coordinate = float (*)(const Resize& axis, float index);
using Rounding = float (*)(float coordinate);
/// The weight of an element at a distance from the coordinate.
using Filter = double (*)(double distance);

float asymmetric(const Resize& axis, float index) { return axis.step * index; }

float half_pixel(const Resize& axis, float index) { return axis.step * (index + 0.5F) - 0.5F; }

float pytorch_half_pixel(const Resize& axis, float index) {
  return axis.to > 1 ? half_pixel(axis, index) : 0;
}

float align_corners(const Resize& axis, float index) {
  if (axis.to == 1) return 0;
  return static_cast<float>(axis.from - 1) / static_cast<float>(axis.to - 1) * index;
}

/// The crop is the whole input.
float tf_crop_and_resize(const Resize& axis, float index) {
  return axis.to > 1 ? align_corners(axis, index) : static_cast<float>(axis.from - 1) / 2;
}

double linear(double distance) { return 1 - distance; }

/// Keys' cubic convolution.
double cubic(double distance) {
  constexpr double kA = -0.75;
  if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  return kA * (((distance - 5) * distance + 8) * distance - 4);
}

struct Mode {
  /// The number of elements that each result draws on.
  std::int64_t taps;
  /// Null for the nearest element.
  Filter filter;
};

struct Method {
  Mode mode;
  Rounding rounding;
  Coordinate coordinate;
};

Method parse(const OpBuilder& b, const InterpolateOptions& options) {
  return {choose<Mode>(b, "mode", options.mode,
                       {{"nearest", {1, nullptr}}, {"linear", {2, linear}}, {"cubic", {4, cubic}}}),
          choose<Rounding>(b, "nearest_mode", options.nearest_mode,
                           {{"round_prefer_floor", +[](float x) { return std::ceil(x - 0.5F); }},
                            {"round_prefer_ceil", +[](float x) { return std::round(x); }},
                            {"floor", +[](float x) { return std::floor(x); }},
                            {"ceil", +[](float x) { return std::ceil(x); }}}),
          choose<Coordinate>(b, "coordinate_transformation_mode",
                             options.coordinate_transformation_mode,
                             {{"half_pixel", half_pixel},
                              {"pytorch_half_pixel", pytorch_half_pixel},
                              {"align_corners", align_corners},
                              {"asymmetric", asymmetric},
                              {"tf_crop_and_resize", tf_crop_and_resize}})};
}

/// What the elements at one offset from their coordinates add to the result.
Term tap(OpBuilder& b, Term value, std::int64_t axis, const Resize& resize, const Method& method,
         std::int64_t offset) {
  const Filter filter = method.mode.filter;
  std::vector<std::int32_t> indices(resize.to);
  std::vector<double> weights(resize.to);
  for (const std::int64_t i : llvm::seq(resize.to)) {
    const float x = method.coordinate(resize, static_cast<float>(i));
    const double source = filter ? std::floor(double{x}) + offset : method.rounding(x);
    indices[i] = static_cast<std::int32_t>(std::clamp<double>(source, 0, resize.from - 1));
    if (filter) weights[i] = filter(std::abs(source - x));
  }
  const Term taken = b.take(value, b.add_constant(HostArray(HostView(indices))), axis);
  if (!filter) return taken;
  const Term factors = b.add_constant(HostArray(weights, detail::dtype_in(value.getType())));
  return taken * b.spread(factors, ir::shape_of(taken), ir::other_axes(axis, ir::rank_of(taken)));
}

Term resized(OpBuilder& b, Term value, std::int64_t axis, double factor, const Method& method) {
  Shape shape = ir::shape_of(value);
  const std::int64_t from = shape[axis];
  if (!(factor > 0 && factor <= kLongestAxis) || from * std::max(factor, 1.0) > kLongestAxis) {
    b.fail<ValueError>(
        "cannot scale axis {0} of {1} by {2}: a factor must be positive, and a size at most {3}",
        axis, describe(value), describe(factor), kLongestAxis);
  }
  shape[axis] = static_cast<std::int64_t>(static_cast<float>(from) * static_cast<float>(factor));
  const ir::TensorType type = b.type(shape, detail::dtype_in(value.getType()));
  if (shape[axis] == 0) return b.constant(type, 0);

  const Resize resize{from, shape[axis], static_cast<float>(1 / factor)};
  const std::int64_t first = 1 - method.mode.taps / 2;
  Term total = tap(b, value, axis, resize, method, first);
  for (const std::int64_t offset : llvm::seq(first + 1, first + method.mode.taps)) {
    total = total + tap(b, value, axis, resize, method, offset);
  }
  return total;
}

}  // namespace

Tensor interpolate(const Tensor& t, const std::vector<double>& scale_factor,
                   const InterpolateOptions& options, Location where) {
  OpBuilder b("interpolate", where);
  const Method method = parse(b, options);
  const Term input = method.mode.filter ? detail::use_real(b, t) : b.use(t);
  if (std::ssize(scale_factor) != t.rank()) {
    b.fail<ValueError>("scale_factor has length {0}, but needs a factor for each axis of {1}",
                       scale_factor.size(), describe(input));
  }
  Term value = method.mode.filter ? detail::floating(input) : input;
  for (const auto [axis, factor] : llvm::enumerate(scale_factor)) {
    if (factor != 1) value = resized(b, value, axis, factor, method);
  }
  return b.finish(detail::typed_as(value, input));
}

}  // namespace abele::ops
