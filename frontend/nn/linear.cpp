#include "frontend/nn/linear.h"

#include <tuple>

#include "abele/function_transforms.h"
#include "abele/nn/layers.h"
#include "abele/ops.h"
#include "frontend/nn/affine.h"
#include "frontend/nn/module_data.h"

namespace abele::nn {
namespace {

using detail::Call;

/// x W', without the bias.
Tensor product(const Module& layer, const Tensor& x, const Parameter& weight) {
  const std::optional<Parameter> scale = layer.find(detail::kScaleName);
  if (!scale) return ops::matmul(x, weight.tensor().T());
  // Before they are scaled, the sums could overflow 16 bits.
  return to_compute_dtype(ops::matmul(x, weight.tensor().T(), float32) * scale->master());
}

Tensor quick_product(const Tensor& x, const Parameter& weight, const Adapter& adapter) {
  const auto forward = [&](const Tensor& rows, const Tensor& a, const Tensor& b) {
    return ops::matmul(
        rows, to_compute_dtype(detail::merged_weight(weight.master(), a, b, adapter.scale)).T());
  };
  const auto backward = [&](const Tensor& dy, const Tensor& /*y*/, const Tensor& rows,
                            const Tensor& a, const Tensor& b) {
    const Tensor u = ops::matmul(dy, to_compute_dtype(b)) * adapter.scale;
    const Tensor v = ops::matmul(rows, to_compute_dtype(a).T()) * adapter.scale;
    return std::tuple(ops::matmul(dy, weight.tensor()) + ops::matmul(u, to_compute_dtype(a)),
                      ops::matmul(u.T(), rows, a.dtype()), ops::matmul(dy.T(), v, b.dtype()));
  };
  Shape shape = x.shape();
  const Tensor rows = x.reshape({-1, shape.back()});
  shape.back() = weight.shape().front();
  return custom_gradient(forward, backward)(rows, adapter.a.master(), adapter.b.master())
      .reshape(shape);
}

Tensor adapted_product(const Module& layer, const Tensor& x, const Parameter& weight,
                       const LoraOptions& options) {
  const Adapter adapter = detail::adapter_of(layer);
  const Dropout dropout(options.dropout);
  if (options.quick && is_training() && !dropout.is_active() && weight.is_frozen() &&
      !is_float8(weight.dtype())) {
    return quick_product(x, weight, adapter);
  }
  const Tensor narrow = ops::matmul(dropout(x), adapter.a.tensor().T()) * adapter.scale;
  return product(layer, x, weight) + ops::matmul(narrow, adapter.b.tensor().T());
}

}  // namespace

Tensor detail::merged_weight(const Tensor& weight, const Tensor& a, const Tensor& b,
                             const Operand& scale) {
  return ops::cast(weight, float32) +
         ops::matmul(ops::cast(b, float32), ops::cast(a, float32)) * scale;
}

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options,
               Location where) {
  const Call call{"Linear", where};
  const Initialiser initialiser = detail::uniform_for(call.positive("in_features", in_features));
  add("weight", Parameter({call.positive("out_features", out_features), in_features}, initialiser));
  if (options.bias) add("bias", Parameter({out_features}, initialiser));
  data()->kind = detail::ModuleData::Kind::linear;
}

Tensor Linear::operator()(const Tensor& x, Location where) const {
  const LocationScope blame(where);
  const Parameter weight = detail::own(*this, "weight", where);
  detail::require_features({"Linear", where}, x, weight.shape());
  const Tensor input = to_compute_dtype(x);
  const std::optional<LoraOptions>& lora = data()->lora;
  const Tensor y =
      lora ? adapted_product(*this, input, weight, *lora) : product(*this, input, weight);
  const std::optional<Tensor> bias = detail::tensor_if_any(*this, "bias", where);
  return bias ? y + *bias : y;
}

}  // namespace abele::nn
