#include <functional>
#include <optional>
#include <tuple>
#include <vector>

#include "abele/nn.h"
#include "frontend/python/training/bind.h"
#include "frontend/python/training/conversions.h"

namespace abele::python {
namespace {

using Size = std::int64_t;
using OptionalTensor = std::optional<Tensor>;

/// Any layer of one tensor. One class for all keeps the extension small.
struct Layer : nn::Module {
  template <typename Wrapped>
  Layer(const Wrapped& layer) : Module(layer), call(layer) {}

  std::function<Tensor(const Tensor&, Location)> call;
};

Layer linear(Size in_features, Size out_features, bool bias) {
  return nn::Linear(in_features, out_features, {bias}, caller());
}

Layer embedding(Size num_embeddings, Size embedding_dim, std::optional<Size> padding_idx) {
  return nn::Embedding(num_embeddings, embedding_dim, {padding_idx}, caller());
}

Layer conv(int axes, Size in_channels, Size out_channels, const Shape& kernel_size,
           const Shape& stride, const Shape& padding, const Shape& dilation, Size groups,
           bool bias) {
  const nn::ConvOptions options{stride, padding, dilation, groups, bias};
  if (axes == 1) return nn::Conv1d(in_channels, out_channels, kernel_size, options, caller());
  return nn::Conv2d(in_channels, out_channels, kernel_size, options, caller());
}

Layer dropout(double p) { return nn::Dropout(p, caller()); }

Layer layer_norm(Size features, double eps, bool bias) {
  return nn::LayerNorm(features, {eps, bias}, caller());
}

Layer rms_norm(Size features, double eps) { return nn::RMSNorm(features, eps, caller()); }

Layer group_norm(Size num_groups, Size num_channels, double eps) {
  return nn::GroupNorm(num_groups, num_channels, eps, caller());
}

Layer batch_norm(Size num_features, double eps, double momentum, bool sync) {
  return nn::BatchNorm(num_features, {eps, momentum, sync}, caller());
}

Tensor attend(const nn::MultiheadAttention& self, const Tensor& query, const OptionalTensor& key,
              const OptionalTensor& value, const OptionalTensor& mask,
              const OptionalTensor& key_mask, bool causal,
              const std::optional<std::tuple<Tensor, Tensor, Tensor>>& cache) {
  nn::AttentionInputs inputs{key, value, mask, key_mask, causal};
  if (cache) inputs.cache = std::make_from_tuple<nn::KeyValueCache>(*cache);
  return self(query, inputs, caller());
}

template <typename Recurrent>
void bind_recurrent(py::module_& module, const char* name) {
  py::class_<Recurrent, nn::Module>(module, name)
      .def(py::init([](Size input_size, Size hidden_size, Size num_layers, bool bias,
                       double dropout, bool bidirectional) {
             return Recurrent(input_size, hidden_size, {num_layers, bias, dropout, bidirectional},
                              caller());
           }),
           "input_size"_a, "hidden_size"_a, "num_layers"_a, "bias"_a, "dropout"_a,
           "bidirectional"_a)
      .def("forward", located(&Recurrent::operator()), "x"_a, "hx"_a);
}

}  // namespace

void bind_layers(py::module_& module) {
  py::class_<Layer, nn::Module>(module, "Layer")
      .def(
          "forward", [](const Layer& self, const Tensor& x) { return self.call(x, caller()); },
          "x"_a);
  module.def("Linear", &linear, "in_features"_a, "out_features"_a, "bias"_a);
  module.def("Embedding", &embedding, "num_embeddings"_a, "embedding_dim"_a, "padding_idx"_a);
  module.def("Conv", &conv, "axes"_a, "in_channels"_a, "out_channels"_a, "kernel_size"_a,
             "stride"_a, "padding"_a, "dilation"_a, "groups"_a, "bias"_a);
  module.def("Dropout", &dropout, "p"_a);
  module.def("LayerNorm", &layer_norm, "features"_a, "eps"_a, "bias"_a);
  module.def("RMSNorm", &rms_norm, "features"_a, "eps"_a);
  module.def("GroupNorm", &group_norm, "num_groups"_a, "num_channels"_a, "eps"_a);
  module.def("BatchNorm", &batch_norm, "num_features"_a, "eps"_a, "momentum"_a, "sync"_a);

  using Attention = nn::MultiheadAttention;
  py::class_<Attention, nn::Module>(module, "MultiheadAttention")
      .def(py::init(
               [](Size embed_dim, Size num_heads, double dropout, bool bias, Size kdim, Size vdim) {
                 return Attention(embed_dim, num_heads, {dropout, bias, kdim, vdim}, caller());
               }),
           "embed_dim"_a, "num_heads"_a, "dropout"_a, "bias"_a, "kdim"_a, "vdim"_a)
      .def("out_proj", [](const Attention& self) { return Layer(self.out_proj()); })
      .def("forward", &attend, "query"_a, "key"_a, "value"_a, "mask"_a, "key_mask"_a, "causal"_a,
           "cache"_a);
  bind_recurrent<nn::GRU>(module, "GRU");
  bind_recurrent<nn::LSTM>(module, "LSTM");
}

}  // namespace abele::python
