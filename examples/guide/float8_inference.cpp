// A convolution of float8 data, whose scale is known only when the program runs.

#include <vector>

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

namespace {

HostArray filled(const abele::Shape& shape, float value, abele::DType dtype) {
  const std::vector values(abele::element_count(shape), value);
  return {abele::HostView(values, shape), dtype};
}

}  // namespace

int main() {
  const auto layer = [](const Tensor& x, const Tensor& w, const Tensor& log2_scale) {
    return ops::gelu(ops::conv_pow2scaled(x, w, log2_scale));
  };
  // With three bits of mantissa, 0.77 becomes 0.75, and 0.3 becomes 0.3125.
  const HostArray images = filled({2, 10, 5, 5}, 0.77F, abele::float16);
  const HostArray filters = filled({20, 10, 3, 3}, 0.3F, abele::float32);

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto input = abele::h2d_stream(images.shape(), abele::float16, "images");
  const Tensor x =
      ops::pow2scale_cast_to_fp8(ops::host_load(input), abele::constant(0), abele::float8_143);
  const Tensor w =
      abele::variable(abele::fp8_utils::host_pow2scale_cast_to_fp8(filters, abele::float8_143));
  const Tensor log2_scale = abele::variable(1);

  const auto [y] = ops::call<1>(ir.create_graph(layer, x, w, log2_scale), x, w, log2_scale);
  const auto output = abele::d2h_stream(y.shape(), abele::float16, "y");
  ops::host_store(output, y);

  // gelu leaves a number this large as it is.
  const std::vector expected(y.nelms(), 2 * (10 * 3 * 3) * 0.75 * 0.3125);
  guide::check("y", abele::Session(ir).run({{input, images}})[output], {2, 20, 3, 3}, expected);
}
