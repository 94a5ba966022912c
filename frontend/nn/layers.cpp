#include "abele/nn/layers.h"

#include <algorithm>

#include "abele/ops/elementwise.h"
#include "abele/ops/indexed.h"
#include "abele/ops/random.h"
#include "abele/ops/shape.h"
#include "frontend/nn/affine.h"
#include "frontend/nn/linear.h"
#include "frontend/nn/module_data.h"

namespace abele::nn {

using detail::Call;
using detail::own;

Embedding::Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
                     const EmbeddingOptions& options, Location where) {
  const Call call{"Embedding", where};
  const Shape shape{call.positive("num_embeddings", num_embeddings),
                    call.positive("embedding_dim", embedding_dim)};
  data()->kind = detail::ModuleData::Kind::embedding;
  if (const auto row = options.padding_idx) {
    call.require(-num_embeddings <= *row && *row < num_embeddings, "padding_idx ", *row,
                 " is not among ", num_embeddings, " rows");
    padding_idx_ = *row < 0 ? *row + num_embeddings : *row;
  }
  add("weight", Parameter(shape, [row = padding_idx_, embedding_dim](std::span<float> values,
                                                                     std::uint64_t seed) {
        init::normal()(values, seed);
        if (row) std::ranges::fill(values.subspan(*row * embedding_dim, embedding_dim), 0);
      }));
}

Tensor Embedding::operator()(const Tensor& indices, Location where) const {
  const LocationScope blame(where);
  const Tensor weight = own(*this, "weight", where).master();
  Tensor rows = ops::gather(weight, indices);
  if (const std::optional<Parameter> scale = find(detail::kScaleName)) {
    rows = ops::cast(rows, float32) * ops::expand_dims(ops::gather(scale->master(), indices), -1);
  }
  if (!padding_idx_) return to_compute_dtype(rows);
  // An index may count from the end.
  const Tensor index = ops::cast(ops::expand_dims(indices, -1), int64);
  const auto is = [&](std::int64_t row) {
    return ops::equal(index, constant(row, {.dtype = int64}));
  };
  const Tensor is_padding = is(*padding_idx_) | is(*padding_idx_ - weight.shape().front());
  return to_compute_dtype(ops::where(is_padding, rows.detach(), rows));
}

Conv::Conv(int axes, std::int64_t in_channels, std::int64_t out_channels,
           const PerAxis& kernel_size, const ConvOptions& options, Location where) {
  const std::string name = join("Conv", axes, "d");
  const Call call{name, where};
  const auto for_each_axis = [&](std::string_view option, const PerAxis& given,
                                 std::int64_t least) {
    const Shape& values = given.values;
    call.require(values.size() == 1 || std::ssize(values) == axes, option, " is ",
                 to_string(values), ", but there are ", axes, " spatial axes");
    call.require(std::ranges::min(values) >= least, option, " must be at least ", least,
                 ", but is ", to_string(values));
    return values.size() == 1 ? Shape(axes, values.front()) : values;
  };
  const Shape padding = for_each_axis("padding", options.padding, 0);
  options_ = {.stride = for_each_axis("stride", options.stride, 1),
              .padding = padding,
              .dilation = for_each_axis("dilation", options.dilation, 1),
              .groups = call.positive("groups", options.groups)};
  options_.padding.insert(options_.padding.end(), padding.begin(), padding.end());
  call.require(call.positive("in_channels", in_channels) % options.groups == 0 &&
                   call.positive("out_channels", out_channels) % options.groups == 0,
               in_channels, " and ", out_channels, " channels cannot be divided into ",
               options.groups, " groups");

  Shape shape = for_each_axis("kernel_size", kernel_size, 1);
  shape.insert(shape.begin(), {out_channels, in_channels / options.groups});
  const Initialiser initialiser = detail::uniform_for(element_count(shape) / out_channels);
  add("weight", Parameter(shape, initialiser));
  if (options.bias) add("bias", Parameter({out_channels}, initialiser));
}

Tensor Conv::operator()(const Tensor& x, Location where) const {
  const LocationScope blame(where);
  const Tensor weight = own(*this, "weight", where).tensor();
  Tensor y = ops::conv(to_compute_dtype(x), weight, options_);
  const std::optional<Tensor> bias = detail::tensor_if_any(*this, "bias", where);
  if (!bias) return y;
  Shape along_channels(y.rank() - 1, 1);
  along_channels.front() = -1;
  return y + bias->reshape(along_channels);
}

Dropout::Dropout(double p, Location where) : p_(p) { Call{"Dropout", where}.fraction("p", p); }

bool Dropout::is_active() const { return p_ > 0 && is_training(); }

Tensor Dropout::operator()(const Tensor& x, Location where) const {
  return is_active() ? ops::dropout(x, next_seed(where), p_, where) : x;
}

}  // namespace abele::nn
