#include "abele/ops/float8.h"

#include <limits>

#include "frontend/ops/products.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::OpBuilder;
using ir::Comparison;
using ir::Term;

constexpr std::int64_t kScaleBound = 32;

Term use_float8(OpBuilder& b, const Tensor& tensor) {
  const Term value = b.use(tensor);
  if (!is_float8(tensor.dtype())) {
    b.fail<TypeError>("expected a float8 tensor, got {0}", describe(value));
  }
  return value;
}

Term use_scale(OpBuilder& b, const Tensor& log2_scale) {
  const Term scale = b.use(log2_scale);
  if (log2_scale.rank() != 0) {
    b.fail<ValueError>("log2_scale must have rank 0, but is {0}", describe(scale));
  }
  if (log2_scale.dtype() != int32) {
    b.fail<TypeError>("log2_scale must be int32, but is {0}", describe(scale));
  }
  return scale;
}

/// 2^log2_scale, in every element of a tensor of type `like`.
Term scale_factor(OpBuilder& b, const Tensor& log2_scale, ir::TensorType like) {
  // A Session that is not to check scales knows the check by its subject.
  const std::string subject = std::string(b.function) + ": log2_scale";
  const Term scale =
      b.make<ir::CheckIndexOp>(use_scale(b, log2_scale), kScaleBound, subject, -kScaleBound);
  ir::RequireOp::create(b, scale);
  const ir::TensorType word = b.type({}, uint64);
  const Term count = b.convert(scale + kScaleBound, word.getElementType());
  const Term power =
      b.convert(b.make<ir::ShlOp>(b.constant(word, 1), count), like.getElementType());
  return b.broadcast_to(power / (std::int64_t{1} << kScaleBound), like.getShape());
}

Term converted(OpBuilder& b, mlir::Value value, DType dtype) {
  return b.convert(value, b.type(ir::shape_of(value), dtype).getElementType());
}

/// `x * factor`, kept within `largest` wherever `x` is finite.
Term saturated_product(OpBuilder& b, Term x, Term factor, double largest) {
  const Term product = x * factor;
  const Term overflows = b.make<ir::AndOp>(
      b.compare(Comparison::gt, b.make<ir::AbsOp>(product), largest),
      b.compare(Comparison::lt, b.make<ir::AbsOp>(x), std::numeric_limits<double>::infinity()));
  const Term bound = b.select(b.compare(Comparison::lt, x, 0), b.constant_like(x, -largest),
                              b.constant_like(x, largest));
  // This is 0, but has the gradient of the product.
  const Term carrier = (x - b.make<ir::DetachOp>(x)) * factor;
  return b.select(overflows, bound + carrier, product);
}

/// `product` of two float8 tensors in float32, scaled and then rounded to float16.
template <typename Product>
Tensor scaled_product(OpBuilder b, const Tensor& lhs, const Tensor& rhs, const Tensor& log2_scale,
                      Product product) {
  const Term left = use_float8(b, lhs);
  const Term right = use_float8(b, rhs);
  const Term factor = scale_factor(b, log2_scale, b.type({}, float32));
  const Term sums = product(b, b.getF32Type(), left, right);
  return b.finish(converted(b, sums * b.broadcast_to(factor, ir::shape_of(sums)), float16));
}

template <typename Options>
auto convolution(const Options& options) {
  return [&options](OpBuilder& b, mlir::Type element, Term input, Term weights) {
    return detail::convolve_in(b, element, input, weights, options);
  };
}

}  // namespace

Tensor pow2scale_cast_to_fp8(const Tensor& t, const Tensor& log2_scale, DType data_type,
                             bool saturate, Location where) {
  OpBuilder b("pow2scale_cast_to_fp8", where);
  const Term given = b.use(t);
  if (!detail::is_wider_than_float8(t.dtype())) {
    b.fail<TypeError>("expected a float tensor of 16 bits or more, got {0}", describe(given));
  }
  if (!is_float8(data_type)) {
    b.fail<TypeError>("data_type must be a float8 dtype, not {0}", describe(b.type({}, data_type)));
  }
  const Term x = t.dtype() == float64 ? given : converted(b, given, float32);
  const Term factor = scale_factor(b, log2_scale, ir::type_of(x));
  const Term scaled =
      saturate ? saturated_product(b, x, factor, detail::largest_of(data_type)) : x * factor;
  return b.finish(converted(b, scaled, data_type));
}

Tensor pow2scale_cast_from_fp8(const Tensor& t, const Tensor& log2_scale, DType data_type,
                               Location where) {
  OpBuilder b("pow2scale_cast_from_fp8", where);
  const Term x = converted(b, use_float8(b, t), float32);
  if (data_type != float16 && data_type != float32) {
    b.fail<TypeError>("data_type must be float16 or float32, not {0}",
                      describe(b.type({}, data_type)));
  }
  return b.finish(converted(b, x * scale_factor(b, log2_scale, ir::type_of(x)), data_type));
}

Tensor matmul_pow2scaled(const Tensor& lhs, const Tensor& rhs, const Tensor& log2_scale,
                         Location where) {
  return scaled_product({"matmul_pow2scaled", where}, lhs, rhs, log2_scale, detail::matmul_in);
}

Tensor conv_pow2scaled(const Tensor& t, const Tensor& weight, const Tensor& log2_scale,
                       const ConvOptions& options, Location where) {
  return scaled_product({"conv_pow2scaled", where}, t, weight, log2_scale, convolution(options));
}

Tensor conv_transpose_pow2scaled(const Tensor& t, const Tensor& weight, const Tensor& log2_scale,
                                 const ConvTransposeOptions& options, Location where) {
  return scaled_product({"conv_transpose_pow2scaled", where}, t, weight, log2_scale,
                        convolution(options));
}

}  // namespace abele::ops
