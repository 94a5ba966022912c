// Adding and merging adapters. linear.cpp has their ops.

#include "abele/nn/lora.h"

#include <algorithm>
#include <cmath>

#include "abele/ops.h"
#include "frontend/nn/affine.h"
#include "frontend/nn/host_function.h"
#include "frontend/nn/linear.h"
#include "frontend/nn/module_data.h"

namespace abele::nn {
namespace {

using detail::Call;
using Kind = detail::ModuleData::Kind;

detail::NamedModules adapted_layers(const Module& model) {
  detail::NamedModules layers =
      detail::layers_matching(model, {Kind::linear}, {"*"}, {"adapters_in"});
  std::erase_if(layers, [](const auto& entry) { return !entry.second.data()->lora; });
  return layers;
}

void add_factor(const Module& layer, const std::string& name, Shape shape,
                Initialiser initialiser) {
  layer.add(name, Module()).add("weight", Parameter(std::move(shape), std::move(initialiser)));
}

std::vector<Tensor> merged(const std::vector<Tensor>& inputs) {
  const Tensor& weight = inputs[0];
  return {
      ops::cast(detail::merged_weight(weight, inputs[1], inputs[2], inputs[3]), weight.dtype())};
}

}  // namespace

Adapter detail::adapter_of(const Module& layer, const std::string& path) {
  const LoraOptions options = layer.data()->lora.value_or(LoraOptions());
  const auto r = static_cast<double>(options.r);
  return {path, layer.parameter("lora_A.weight"), layer.parameter("lora_B.weight"),
          options.alpha.value_or(2 * r) / (options.rslora ? std::sqrt(r) : r)};
}

void add_lora(const Module& model, const Patterns& targets, const LoraOptions& options,
              Location where) {
  const Call call{"add_lora", where};
  call.positive("r", options.r);
  call.fraction("dropout", options.dropout);
  call.require(std::isfinite(options.alpha.value_or(1)) && options.alpha != 0,
               "alpha must be finite and not 0");
  const detail::NamedModules layers = detail::layers_matching(model, {Kind::linear}, targets, call);
  call.require(!layers.empty(), "there is no Linear to adapt");
  for (const auto& [path, layer] : layers)
    call.require(!layer.data()->lora, "'", path, "' has an adapter already");

  std::vector<Parameter> trained;
  for (const Adapter& earlier : adapters_in(model)) {
    for (const Parameter& factor : {earlier.a, earlier.b}) {
      if (!factor.is_frozen()) trained.push_back(factor);
    }
  }
  model.freeze();
  for (const Parameter& factor : trained) factor.set_frozen(false);
  for (const auto& [path, layer] : layers) {
    const Shape shape = detail::own(layer, "weight", where).shape();
    add_factor(layer, "lora_A", {options.r, shape.back()}, detail::uniform_for(shape.back()));
    add_factor(layer, "lora_B", {shape.front(), options.r}, init::constant(0));
    layer.data()->lora = options;
  }
}

std::vector<Adapter> adapters_in(const Module& model) {
  std::vector<Adapter> adapters;
  for (const auto& [path, layer] : adapted_layers(model))
    adapters.push_back(detail::adapter_of(layer, path));
  return adapters;
}

void merge_lora(const Module& model, const SessionOptions& session, Location where) {
  const Call call{"merge_lora", where};
  const detail::NamedModules layers = adapted_layers(model);
  call.require(!layers.empty(), "the model has no adapter; was it merged already?");
  const NamedParameters all = model.data()->every_path();
  for (const auto& [path, layer] : layers) {
    const Parameter weight = detail::own(layer, "weight", where);
    call.require(!is_float8(weight.dtype()), "'", path, "' is quantised; merge first");
    const auto uses = [&](const Parameter& parameter) {
      return std::ranges::count(all, parameter, &NamedParameters::value_type::second);
    };
    call.require(uses(weight) == uses(detail::adapter_of(layer, path).a), "the weight of '", path,
                 "' is tied, so merging would change another layer too");
  }

  const LocationScope blame(where);
  detail::HostFunction merge(merged, session);
  for (const auto& [path, layer] : layers) {
    const Parameter weight = detail::own(layer, "weight", where);
    const Adapter adapter = detail::adapter_of(layer, path);
    const HostArray scale = HostArray::scalar(static_cast<float>(adapter.scale));
    weight.share_value(SharedArray::of(
        std::move(merge({weight.value(), adapter.a.value(), adapter.b.value(), scale})[0])));
    // A program that was built before would add the update twice.
    adapter.b.set_value(HostArray(float32, adapter.b.shape()));
    layer.remove("lora_A");
    layer.remove("lora_B");
    layer.data()->lora.reset();
  }
}

}  // namespace abele::nn
