// Adds an op and its gradient, with the kernel of decayed_sum.c linked into the program.

#include <abele/abele.h>

#include "check.h"

extern "C" int decayed_sum(const AbeleCall* call);

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

namespace {

Tensor run_kernel(const Tensor& x, double decay, bool reverse) {
  const ops::KernelAttributes attributes{{"decay", decay}, {"reverse", reverse}};
  return ops::custom_call("decayed_sum", {x}, {x.spec()}, attributes)[0];
}

// The op is linear, and its transpose is the same sum from the other end.
Tensor smooth(const Tensor& x, double decay) {
  const auto forward = [=](const Tensor& t) { return run_kernel(t, decay, /*reverse=*/false); };
  const auto backward = [=](const Tensor& gradient, const Tensor& /*y*/, const Tensor& /*x*/) {
    return run_kernel(gradient, decay, /*reverse=*/true);
  };
  return abele::custom_gradient(forward, backward)(x);
}

}  // namespace

int main() {
  abele::register_kernel("decayed_sum", "cpu", decayed_sum);

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto input = abele::h2d_stream({4}, abele::float32, "x");
  const auto loss_of = [](const Tensor& x) { return ops::sum(smooth(x, 0.5)); };
  const auto [loss, d_x] = abele::value_and_grad(loss_of)(ops::host_load(input));

  const auto loss_output = abele::d2h_stream({}, abele::float32, "loss");
  const auto d_x_output = abele::d2h_stream({4}, abele::float32, "d_x");
  ops::host_store(loss_output, loss);
  ops::host_store(d_x_output, d_x);

  const auto data = HostArray::of<float>({4}, {1, 2, 3, 4});
  const abele::Outputs outputs = abele::Session(ir).run({{input, data}});
  guide::check("loss", outputs[loss_output], {}, {1 + 2.5 + 4.25 + 6.125});
  guide::check("d_x", outputs[d_x_output], {4}, {1.875, 1.75, 1.5, 1});
}
