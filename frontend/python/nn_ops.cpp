#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abele/ops.h"
#include "abele/ops/linear.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using Integers = std::vector<std::int64_t>;
using OptionalIntegers = std::optional<Integers>;
using OptionalTensor = std::optional<Tensor>;
using OptionalFactor = std::optional<Operand>;
using Text = const std::string&;

void bind_products(py::module_& m) {
  m.def(
      "matmul",
      [](const Tensor& lhs, const Tensor& rhs, std::optional<DType> output_type) {
        return ops::matmul(lhs, rhs, output_type.value_or(lhs.dtype()), caller());
      },
      "lhs"_a, "rhs"_a, "output_type"_a = py::none(),
      "The matrix product, by NumPy's rules, rounded once to `output_type`.");

  const py::tuple ones = py::make_tuple(1, 1);
  const py::tuple zeros = py::make_tuple(0, 0, 0, 0);
  m.def(
      "conv",
      [](const Tensor& t, const Tensor& weight, const Integers& stride, const Integers& padding,
         const Integers& dilation, std::int64_t groups, Text pad_type) {
        return ops::conv(t, weight, {stride, padding, dilation, groups, pad_type}, caller());
      },
      "t"_a, "weight"_a, "stride"_a = ones, "padding"_a = zeros, "dilation"_a = ones,
      "groups"_a = 1, "pad_type"_a = "not_set",
      "ONNX's Conv, without a bias, over one to three spatial axes.\n\n"
      "`t` is (batch, channels, ...) and `weight` (output channels, channels / groups, ...).\n"
      "`padding` lists all beginnings and then all ends. The defaults suit any number of axes.\n"
      "`pad_type` may also be 'same_upper', 'same_lower' or 'valid', which ignore `padding`.");
  m.def(
      "conv_transpose",
      [](const Tensor& t, const Tensor& weight, const Integers& stride, const Integers& padding,
         const Integers& dilation, std::int64_t groups, Text pad_type,
         const Integers& output_padding, const Integers& output_shape) {
        return ops::conv_transpose(
            t, weight, {stride, padding, dilation, groups, pad_type, output_padding, output_shape},
            caller());
      },
      "t"_a, "weight"_a, "stride"_a = ones, "padding"_a = zeros, "dilation"_a = ones,
      "groups"_a = 1, "pad_type"_a = "not_set", "output_padding"_a = py::tuple(),
      "output_shape"_a = py::tuple(),
      "ONNX's ConvTranspose: the gradient of `conv` for its input.\n\n"
      "`weight` is (channels, output channels / groups, ...). `output_padding` lengthens each\n"
      "spatial axis. `output_shape`, the spatial sizes or the whole shape, decides the padding.");
}

/// `pool` as a function of Python's parameters, which end in `Extra`.
template <typename... Extra, typename Pool>
auto pooling(Pool pool) {
  return [pool](const Tensor& t, const Integers& kernel_size, const OptionalIntegers& stride,
                const OptionalIntegers& padding, const OptionalIntegers& out_pads,
                const OptionalIntegers& dilation, const OptionalIntegers& in_dilations,
                Text auto_pad, bool ceil_mode, Extra... extra) {
    const auto list = [](const OptionalIntegers& given) { return given.value_or(Integers()); };
    const ops::PoolOptions options{list(stride),   list(padding),      list(out_pads),
                                   list(dilation), list(in_dilations), auto_pad,
                                   ceil_mode};
    return pool(t, kernel_size, options, caller(), extra...);
  };
}

Tensor ordered_max_pool(const Tensor& t, const Integers& kernel_size,
                        const ops::PoolOptions& options, Location where, Text storage_order) {
  if (storage_order != "row" && storage_order != "column") {
    fail<ValueError>("max_pool",
                     "storage_order must be 'row' or 'column', got '" + storage_order + "'");
  }
  return ops::max_pool(t, kernel_size, options, where);
}

void bind_resampling(py::module_& m) {
  const auto def_pool = [&](const char* name, const auto& pool, const std::string& doc,
                            const auto&... extra) {
    const std::string details =
        "\n\n`t` is (batch, channels, ...) with one to three spatial axes. `stride` defaults to "
        "1.\n"
        "`padding` and `auto_pad` are as in `conv`. `out_pads` puts zeros around the result, and\n"
        "`in_dilations` padding between the elements of `t`. `ceil_mode` keeps a last window that\n"
        "overhangs the end, unless it starts in the padding.";
    m.def(name, pool, "t"_a, "kernel_size"_a, "stride"_a = py::none(), "padding"_a = py::none(),
          "out_pads"_a = py::none(), "dilation"_a = py::none(), "in_dilations"_a = py::none(),
          "auto_pad"_a = "not_set", "ceil_mode"_a = false, extra..., (doc + details).c_str());
  };
  def_pool("average_pool", pooling(&ops::average_pool),
           "The mean of each window. Padding does not count.");
  def_pool("max_pool", pooling<Text>(&ordered_max_pool),
           "The largest element of each window, or NaN. `storage_order` has no effect.",
           "storage_order"_a = "row");
  m.def(
      "interpolate",
      [](const Tensor& t, const std::vector<double>& scale_factor, Text mode, Text nearest_mode,
         Text coordinates) {
        return ops::interpolate(t, scale_factor, {mode, nearest_mode, coordinates}, caller());
      },
      "t"_a, "scale_factor"_a = py::make_tuple(1.0, 1.0, 1.0, 1.0), "mode"_a = "nearest",
      "nearest_mode"_a = "round_prefer_floor", "coordinate_transformation_mode"_a = "half_pixel",
      "ONNX's Resize, with a factor for every axis, and source coordinates in float32.\n\n"
      "`mode` may also be 'linear' or 'cubic'; `nearest_mode` 'round_prefer_ceil', 'floor' or\n"
      "'ceil'; and `coordinate_transformation_mode` 'pytorch_half_pixel', 'align_corners',\n"
      "'asymmetric' or 'tf_crop_and_resize'.");
  m.def("roi_align", located(ops::roi_align), "t"_a, "rois"_a, "batch_index"_a, "output_size"_a,
        "spatial_scale"_a, "sampling_ratio"_a,
        "Crops boxes out of `t`, (batch, channels, height, width), and resizes them.\n\n"
        "A row of `rois` is x1, y1, x2, y2, which `spatial_scale` turns into pixels with no\n"
        "half-pixel shift. Each result is the mean of `sampling_ratio` ** 2 bilinear samples.");
}

void bind_normalisation(py::module_& m) {
  m.def("group_norm", located(ops::group_norm), "t"_a, "weight"_a, "bias"_a, "num_groups"_a,
        "eps"_a = 1e-5,
        "Normalises each group of neighbouring channels of `t`, which is (batch, channels, ...).");
  m.def("layer_norm", located(ops::layer_norm), "t"_a, "weight"_a, "bias"_a, "eps"_a = 1e-5,
        "Normalises along the last axis, with the biased variance.");
  m.def("rms_norm", located(ops::rms_norm), "t"_a, "weight"_a, "eps"_a = 1e-6,
        "Divides by the root mean square along the last axis.");
  const auto def_batch_norm = [&](const char* name, auto op, const char* doc) {
    m.def(
        name,
        [op](const Tensor& t, const Tensor& scale, const Tensor& bias, const Tensor& mean,
             const Tensor& var, double epsilon, double momentum) {
          return op(t, scale, bias, mean, var, {epsilon, momentum}, caller());
        },
        "t"_a, "scale"_a, "bias"_a, "mean"_a, "var"_a, "epsilon"_a = 1e-5, "momentum"_a = 0.9, doc);
  };
  def_batch_norm(
      "batch_norm_inference", ops::batch_norm_inference,
      "Normalises each channel, along axis 1, by `mean` and `var`. `momentum` is unused.");
  def_batch_norm(
      "batch_norm", ops::batch_norm,
      "Normalises each channel, along axis 1, by this batch's mean and biased variance.\n\n"
      "Returns the result and the next running `mean` and `var`, which keep `momentum` of their\n"
      "old values. It overwrites nothing.");
}

void bind_attention(py::module_& m) {
  m.def(
      "attention",
      [](const Tensor& q, const Tensor& k, const Tensor& v, const OptionalTensor& mask,
         const OptionalTensor& bias, bool causal, std::optional<double> scale) {
        return ops::attention(q, k, v, {mask, bias, causal, scale}, caller());
      },
      "q"_a, "k"_a, "v"_a, "mask"_a = py::none(), "bias"_a = py::none(), "causal"_a = false,
      "scale"_a = py::none(),
      "softmax(scale * q k + bias) v, on (batch, length, heads, size).\n\n"
      "`k` and `v` may have fewer heads. `mask` (true: attend) and `bias` broadcast to (batch,\n"
      "heads, queries, keys). `causal` aligns the last query with the last key. `scale` defaults\n"
      "to 1 / sqrt(size). A query that may attend to no key gives zeros.");
  m.def("eigh", located(ops::eigh), "t"_a,
        "The rising eigenvalues of symmetric matrices (..., n, n), and their eigenvectors as "
        "columns.\n\n"
        "It suits many small matrices, of float32 or float64, and has no gradient.");
  m.def(
      "rope",
      [](const Tensor& t, const OptionalTensor& positions, double base, bool interleaved,
         const std::optional<std::vector<double>>& frequencies) {
        return ops::rope(t, {positions, base, interleaved, frequencies}, caller());
      },
      "t"_a, "positions"_a = py::none(), "base"_a = 10000.0, "interleaved"_a = false,
      "frequencies"_a = py::none(),
      "Rotary position embedding, on (batch, length, heads, size).\n\n"
      "Channels i and i + size / 2, or if `interleaved` 2i and 2i + 1, turn by the angle\n"
      "position * base ** (-2i / size). `positions` are integers that broadcast to (batch,\n"
      "length), and by default count from 0. `frequencies` replace the powers of `base`.");
}

void bind_random(py::module_& m) {
  m.def("dropout", located(ops::dropout), "t"_a, "seed_tensor"_a, "p"_a,
        "Zeroes each element with probability `p`, and divides the others by 1 - p.\n\n"
        "The mask is a pure function of the seed, a uint32 tensor of shape (2,).");
  m.def("shaped_dropout", located(ops::shaped_dropout), "t"_a, "seed_tensor"_a, "shape"_a,
        "ratio"_a, "As `dropout`, with a mask of `shape` that broadcasts to `t`.");
  m.def(
      "random_uniform",
      [](const Tensor& seed, const Shape& shape, double low, double high, DType dtype) {
        return ops::random_uniform(seed, shape, {low, high, dtype}, caller());
      },
      "seed_tensor"_a, "shape"_a, "low"_a = 0.0, "high"_a = 1.0, "dtype"_a = float32,
      "Floats in [low, high), as a pure function of the seed.");
  m.def(
      "random_normal",
      [](const Tensor& seed, const Shape& shape, double mean, double deviation, DType dtype) {
        return ops::random_normal(seed, shape, {mean, deviation, dtype}, caller());
      },
      "seed_tensor"_a, "shape"_a, "mean"_a = 0.0, "std"_a = 1.0, "dtype"_a = float32,
      "Normally distributed floats, as a pure function of the seed.");
  m.def(
      "split_random_seed",
      [](const Tensor& seed, std::int64_t n) {
        return to_tuple(ops::split_random_seed(seed, n, caller()));
      },
      "seed"_a, "n"_a = 2, "`n` seeds whose streams are independent of each other.");
}

void bind_printing(py::module_& m) {
  m.def(
      "print_tensor",
      [](const Tensor& t, const std::optional<std::string>& title, bool print_self,
         bool print_gradient, std::int64_t threshold, std::int64_t edge_items, std::int64_t width,
         std::int64_t digits, Text float_format, Text separator, Text open, Text close) {
        return ops::print_tensor(t,
                                 {title, print_self, print_gradient, threshold, edge_items, width,
                                  digits, float_format, separator, open, close},
                                 caller());
      },
      "t"_a, "title"_a = py::none(), "print_self"_a = true, "print_gradient"_a = false,
      "summarise_threshold"_a = 1000, "edge_items"_a = 3, "max_line_width"_a = 75, "digits"_a = 8,
      "float_format"_a = "auto", "separator"_a = " ", "open_bracket"_a = "[",
      "close_bracket"_a = "]",
      "Gives the value of `t`, and writes it to file descriptor 2 each time the graph runs.\n\n"
      "The title defaults to print_<name>, and a gradient's adds _gradient. `float_format` may\n"
      "also be 'fixed', 'scientific' or 'none'. The last three parameters are single characters.");
}

void bind_optimizer_steps(py::module_& m) {
  namespace updates = ops::var_updates;
  m.def("accumulate_mean_", located(updates::accumulate_mean_), "t"_a, "X"_a, "step"_a,
        "t = (step t + X) / (step + 1). It does not advance `step`.");
  m.def(
      "sparse_accumulate_",
      [](const Tensor& t, const Tensor& x, const Tensor& indices, std::int64_t axis,
         const OptionalFactor& f) {
        return updates::sparse_accumulate_(t, x, indices, {axis, f.value_or(Operand(1.0))},
                                           caller());
      },
      "t"_a, "X"_a, "indices"_a, "axis"_a = 0, "f"_a = py::none(),
      "Adds fX to `t` at `indices`, which may repeat. `X` has the shape that `gather` would give.");
  m.def(
      "lamb_updater",
      [](const Tensor& first, const Tensor& second, const OptionalTensor& weight,
         const OptionalTensor& time_step, const OptionalFactor& weight_decay,
         const OptionalFactor& beta1, const OptionalFactor& beta2, const Operand& epsilon) {
        return updates::lamb_updater(
            first, second, {weight, time_step, weight_decay, beta1, beta2, epsilon}, caller());
      },
      "acc_first_order"_a, "acc_second_order"_a, "weight"_a = py::none(),
      "time_step"_a = py::none(), "weight_decay"_a = py::none(), "beta1"_a = py::none(),
      "beta2"_a = py::none(), "epsilon"_a = 1e-7,
      "The update of `adam_updater`, for `adam_var_update` to scale.");
  m.def(
      "adamax_updater",
      [](const Tensor& first, const Tensor& second, const OptionalTensor& weight,
         const OptionalTensor& time_step, const OptionalFactor& weight_decay, const Operand& beta1,
         const Operand& epsilon) {
        return updates::adamax_updater(first, second,
                                       {weight, time_step, weight_decay, beta1, epsilon}, caller());
      },
      "acc_first_order"_a, "acc_second_order"_a, "weight"_a = py::none(),
      "time_step"_a = py::none(), "weight_decay"_a = py::none(), "beta1"_a = 0.9,
      "epsilon"_a = 1e-7,
      "A new tensor, m / (v + epsilon) + weight_decay * weight.\n\n"
      "`time_step` is required. It is first increased by 1 in place, and m is divided by\n"
      "1 - beta1 ** time_step.");
  m.def(
      "adam_var_update",
      [](const Tensor& t, const Tensor& x, const Operand& r1, const Operand& r2,
         const OptionalFactor& rate, const OptionalFactor& limit) {
        return updates::adam_var_update(t, x, r1, r2, {rate.value_or(Operand(1.0)), limit},
                                        caller());
      },
      "t"_a, "x"_a, "r1"_a, "r2"_a, "learning_rate"_a = py::none(),
      "max_weight_norm"_a = py::none(),
      "t = t - learning_rate * ratio * x. By default the rate is 1.\n\n"
      "The ratio is min(sqrt(r1), max_weight_norm) / sqrt(r2), or 1 if any of the three is 0.");
}

}  // namespace

void bind_nn_ops(py::module_& ops, py::module_& var_updates) {
  bind_products(ops);
  bind_resampling(ops);
  bind_normalisation(ops);
  bind_attention(ops);
  bind_random(ops);
  bind_printing(ops);
  bind_optimizer_steps(var_updates);
}

}  // namespace abele::python
