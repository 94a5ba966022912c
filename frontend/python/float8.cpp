#include "abele/ops/float8.h"

#include "abele/fp8_utils.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using Integers = std::vector<std::int64_t>;

/// PopXL's signatures give `dtype` a default, which is then refused.
DType required(std::string_view op, std::optional<DType> dtype) {
  if (!dtype) fail<RuntimeError>(op, "dtype must be given");
  return *dtype;
}

}  // namespace

void bind_float8(py::module_& ops) {
  ops.def(
      "pow2scale_cast_to_fp8", located(ops::pow2scale_cast_to_fp8), "t"_a, "log2_scale"_a,
      "data_type"_a, "saturate"_a = false,
      "`t * 2**log2_scale`, rounded to a float8 dtype. The gradient passes straight through.\n\n"
      "`log2_scale` is an int32 tensor of rank 0, in [-32, 32). An overflow gives NaN, or\n"
      "infinity in float8_e5m2; with `saturate`, a finite number gives the largest value.");
  ops.def("pow2scale_cast_from_fp8", located(ops::pow2scale_cast_from_fp8), "t"_a, "log2_scale"_a,
          "data_type"_a, "`t * 2**log2_scale` for a float8 tensor, as float16 or float32.");
  ops.def("matmul_pow2scaled", located(ops::matmul_pow2scaled), "lhs"_a, "rhs"_a, "log2_scale"_a,
          "`(lhs @ rhs) * 2**log2_scale` for float8 tensors, summed in float32, as float16.");

  const py::tuple ones = py::make_tuple(1, 1);
  const py::tuple zeros = py::make_tuple(0, 0, 0, 0);
  ops.def(
      "conv_pow2scaled",
      [](const Tensor& t, const Tensor& weight, const Tensor& log2_scale, const Integers& stride,
         const Integers& padding, const Integers& dilation, std::int64_t groups,
         const std::string& pad_type) {
        return ops::conv_pow2scaled(t, weight, log2_scale,
                                    {stride, padding, dilation, groups, pad_type}, caller());
      },
      "t"_a, "weight"_a, "log2_scale"_a, "stride"_a = ones, "padding"_a = zeros,
      "dilation"_a = ones, "groups"_a = 1, "pad_type"_a = "not_set",
      "`conv` of float8 tensors, summed in float32, times `2**log2_scale`, as float16.");
  ops.def(
      "conv_transpose_pow2scaled",
      [](const Tensor& t, const Tensor& weight, const Tensor& log2_scale, const Integers& stride,
         const Integers& padding, const Integers& dilation, std::int64_t groups,
         const std::string& pad_type, const Integers& output_padding,
         const Integers& output_shape) {
        return ops::conv_transpose_pow2scaled(
            t, weight, log2_scale,
            {stride, padding, dilation, groups, pad_type, output_padding, output_shape}, caller());
      },
      "t"_a, "weight"_a, "log2_scale"_a, "stride"_a = ones, "padding"_a = zeros,
      "dilation"_a = ones, "groups"_a = 1, "pad_type"_a = "not_set",
      "output_padding"_a = py::tuple(), "output_shape"_a = py::tuple(),
      "`conv_transpose` of float8 tensors, summed in float32, times `2**log2_scale`, as float16.");
}

void bind_fp8_utils(py::module_& fp8_utils) {
  fp8_utils.def(
      "host_pow2scale_cast_to_fp8",
      [](py::handle src, std::optional<DType> dtype, int log2_scale, bool nan_on_overflow) {
        constexpr std::string_view kOp = "host_pow2scale_cast_to_fp8";
        return to_numpy(fp8_utils::host_pow2scale_cast_to_fp8(
            host_view(kOp, src), required(kOp, dtype), log2_scale, nan_on_overflow, caller()));
      },
      "src"_a, "dtype"_a = py::none(), "log2_scale"_a = 0, "nan_on_overflow"_a = true,
      "`src * 2**log2_scale` in the float8 `dtype`, rounded to nearest even.\n\n"
      "An overflow gives NaN, or infinity in float8_e5m2; without `nan_on_overflow`, a finite\n"
      "number gives the largest value of its sign instead.");
  fp8_utils.def(
      "host_pow2scale_cast_from_fp8",
      [](py::handle src, std::optional<DType> dtype, int log2_scale) {
        constexpr std::string_view kOp = "host_pow2scale_cast_from_fp8";
        return to_numpy(fp8_utils::host_pow2scale_cast_from_fp8(
            host_view(kOp, src), required(kOp, dtype), log2_scale, caller()));
      },
      "src"_a, "dtype"_a = py::none(), "log2_scale"_a = 0,
      "`src * 2**log2_scale` for float8 data, in a wider float `dtype`.");
  fp8_utils.def(
      "host_fp8_mse_scale",
      [](py::handle src, std::optional<DType> dtype) {
        constexpr std::string_view kOp = "host_fp8_mse_scale";
        const auto [error, scale] =
            fp8_utils::host_fp8_mse_scale(host_view(kOp, src), required(kOp, dtype), caller());
        return std::pair(error, scale);
      },
      "src"_a, "dtype"_a = py::none(),
      "The least mean squared error of a saturating cast, and the `log2_scale` that gives it.\n\n"
      "Scales go from -31 to 31, and of those that tie it takes the lower middle one. Only\n"
      "elements whose scaled exponent is beyond the range of `dtype` count as wrong.");
  fp8_utils.def(
      "host_fp8_mse_scale_pb",
      [](py::handle src, std::optional<DType> dtype) {
        constexpr std::string_view kOp = "host_fp8_mse_scale_pb";
        return fp8_utils::host_fp8_mse_scale_pb(host_view(kOp, src), required(kOp, dtype),
                                                caller());
      },
      "src"_a, "dtype"_a = py::none(), "The scale of `host_fp8_mse_scale` alone.");
}

}  // namespace abele::python
