#include "abele/ops/normalisation.h"

#include "frontend/op_builder.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::OpBuilder;
using detail::typed_as;
using detail::use_real;
using ir::Term;
using AxisList = llvm::ArrayRef<std::int64_t>;

Term mean_of(Term value, AxisList axes) {
  double count = 1;
  for (const std::int64_t axis : axes) count *= static_cast<double>(ir::shape_of(value)[axis]);
  return value.builder().reduce(ir::Reduction::sum, value, axes) / count;
}

Term centred(Term value, Term mean, AxisList axes) {
  return value - value.builder().spread(mean, ir::shape_of(value), axes);
}

Term over_deviation(Term value, Term variance, double epsilon, AxisList axes) {
  ir::Builder& b = value.builder();
  return value * b.spread(1.0 / b.make<ir::SqrtOp>(variance + epsilon), ir::shape_of(value), axes);
}

struct Standardised {
  Term value;
  Term mean;
  Term variance;
};

Standardised standardised(Term value, AxisList axes, double epsilon) {
  const Term mean = mean_of(value, axes);
  // The mean square less the squared mean would cancel where the mean is large.
  const Term rough = centred(value, mean, axes);
  // That leaves the mean's rounding error, which a nearly constant row would magnify to order 1.
  const Term error = value.builder().make<ir::DetachOp>(mean_of(rough, axes));
  const Term deviation = centred(rough, error, axes);
  const Term variance = mean_of(deviation * deviation, axes);
  return {over_deviation(deviation, variance, epsilon, axes), mean, variance};
}

/// The input of a normalisation, whose weights lie along one axis.
class Channels {
 public:
  Channels(OpBuilder& b, const Tensor& t, std::int64_t axis)
      : b_(b),
        input_(use_real(b, t)),
        value_(detail::floating(input_)),
        axis_(b.resolve_axis(input_, axis)),
        others_(ir::other_axes(axis_, t.rank())) {}

  Term value() const { return value_; }
  std::int64_t axis() const { return axis_; }
  AxisList others() const { return others_; }
  std::int64_t count() const { return ir::shape_of(input_)[axis_]; }

  /// `tensor`, which must have an element for each channel, in the dtype of `value()`.
  Term use(std::string_view name, const Tensor& tensor) const {
    const Term given = use_real(b_, tensor);
    if (tensor.shape() != Shape{count()}) {
      b_.reject<ValueError>("{0} is {1}, but must have shape [{2}] for {3}", name, describe(given),
                            count(), describe(input_));
    }
    return typed_as(given, value_);
  }

  Term spread(std::string_view name, const Tensor& tensor) const {
    return b_.spread(use(name, tensor), ir::shape_of(input_), others_);
  }

  Tensor finish(Term result) const { return b_.finish(typed_as(result, input_)); }

  Tensor finish(Term normal, std::string_view name, const Tensor& weight,
                const Tensor& bias) const {
    const Term scaled = normal * spread(name, weight);
    return finish(scaled + spread("bias", bias));
  }

 private:
  OpBuilder& b_;
  Term input_;
  Term value_;
  std::int64_t axis_;
  llvm::SmallVector<std::int64_t> others_;
};

}  // namespace

Tensor group_norm(const Tensor& t, const Tensor& weight, const Tensor& bias,
                  std::int64_t num_groups, double eps, Location where) {
  OpBuilder b("group_norm", where);
  const Channels channels(b, t, 1);
  if (num_groups < 1 || num_groups > channels.count() || channels.count() % num_groups != 0) {
    b.reject<ValueError>("cannot divide the channels of {0} into {1} groups",
                         to_string(t.dtype(), t.shape()), num_groups);
  }
  const Shape shape = t.shape();
  const std::int64_t sample = mlir::ShapedType::getNumElements(llvm::ArrayRef(shape).drop_front());
  const Term groups = b.reshape(channels.value(), {shape[0], num_groups, sample / num_groups});
  const Term normal = b.reshape(standardised(groups, 2, eps).value, shape);
  return channels.finish(normal, "weight", weight, bias);
}

Tensor layer_norm(const Tensor& t, const Tensor& weight, const Tensor& bias, double eps,
                  Location where) {
  OpBuilder b("layer_norm", where);
  const Channels channels(b, t, -1);
  const Term normal = standardised(channels.value(), channels.axis(), eps).value;
  return channels.finish(normal, "weight", weight, bias);
}

Tensor rms_norm(const Tensor& t, const Tensor& weight, double eps, Location where) {
  OpBuilder b("rms_norm", where);
  const Channels channels(b, t, -1);
  const Term x = channels.value();
  const Term normal = over_deviation(x, mean_of(x * x, channels.axis()), eps, channels.axis());
  return channels.finish(normal * channels.spread("weight", weight));
}

Tensor batch_norm_inference(const Tensor& t, const Tensor& scale, const Tensor& bias,
                            const Tensor& mean, const Tensor& var, const BatchNormOptions& options,
                            Location where) {
  OpBuilder b("batch_norm_inference", where);
  const Channels channels(b, t, 1);
  const Term deviation = centred(channels.value(), channels.use("mean", mean), channels.others());
  const Term normal =
      over_deviation(deviation, channels.use("var", var), options.epsilon, channels.others());
  return channels.finish(normal, "scale", scale, bias);
}

std::tuple<Tensor, Tensor, Tensor> batch_norm(const Tensor& t, const Tensor& scale,
                                              const Tensor& bias, const Tensor& mean,
                                              const Tensor& var, const BatchNormOptions& options,
                                              Location where) {
  OpBuilder b("batch_norm", where);
  const Channels channels(b, t, 1);
  const Standardised batch = standardised(channels.value(), channels.others(), options.epsilon);
  const auto advanced = [&](std::string_view name, const Tensor& running, Term latest) {
    const Term kept = channels.use(name, running) * options.momentum;
    return typed_as(kept + latest * (1 - options.momentum), b.use(running));
  };
  const Term next_mean = advanced("mean", mean, batch.mean);
  const Term next_var = advanced("var", var, batch.variance);
  return {channels.finish(batch.value, "scale", scale, bias), b.finish(next_mean),
          b.finish(next_var)};
}

}  // namespace abele::ops
