#include "abele/nn/quantise.h"

#include <unordered_map>
#include <utility>
#include <vector>

#include "abele/ops.h"
#include "frontend/nn/affine.h"
#include "frontend/nn/host_function.h"
#include "frontend/nn/linear.h"
#include "frontend/nn/module_data.h"

namespace abele::nn {
namespace {

double largest_of(DType dtype) {
  if (dtype == float8_e4m3fn) return 448;
  return dtype == float8_143 ? 240 : 57344;
}

}  // namespace

void quantise(const Module& model, const Patterns& targets, DType dtype,
              const SessionOptions& session, Location where) {
  using Kind = detail::ModuleData::Kind;
  const detail::Call call{"quantise", where};
  call.require(is_float8(dtype), "expected a float8 dtype, not ", name_of(dtype));
  const detail::NamedModules layers =
      detail::layers_matching(model, {Kind::linear, Kind::embedding}, targets, call);
  for (const auto& [path, layer] : layers)
    call.require(!layer.find(detail::kScaleName), "'", path, "' is quantised already");

  const LocationScope blame(where);
  const auto in_rows = [dtype](const std::vector<Tensor>& inputs) -> std::vector<Tensor> {
    const Tensor weight = ops::cast(inputs[0], float32);
    const Tensor step =
        ops::max(ops::abs(weight), {.axis = 1, .keepdims = true}) / largest_of(dtype);
    const Tensor scale = ops::where(step > 0, step, step + 1);
    return {ops::pow2scale_cast_to_fp8(weight / scale, constant(0), dtype, /*saturate=*/true),
            scale.flatten()};
  };
  detail::HostFunction convert(in_rows, session);
  // They are new parameters, since a program that was built before knows of no scale.
  std::unordered_map<Parameter, std::pair<Parameter, Parameter>> replaced;
  for (const auto& [path, layer] : layers) {
    const Parameter old = detail::own(layer, "weight", where);
    if (!replaced.contains(old)) {
      const std::vector<HostArray> parts = convert({old.value()});
      replaced.emplace(old, std::pair(Parameter(parts[0]), Parameter::state(parts[1].view())));
    }
    const auto& [weight, scale] = replaced.at(old);
    layer.add("weight", weight).set_frozen(true);
    layer.add(detail::kScaleName, scale);
  }
}

}  // namespace abele::nn
