// Uses each template of the public headers, for compilers other than the one that builds Abele.

#include <tuple>
#include <vector>

#include "abele/abele.h"

namespace {

struct Linear : abele::Module<Linear> {
  abele::Tensor build(const abele::Tensor& x, std::int64_t width) const {
    return abele::ops::matmul(x, abele::graph_input({x.shape().back(), width}, x.dtype()));
  }
};

}  // namespace

int main() {
  using namespace abele;
  const Ir ir;
  const auto scope = ir.main_graph().enter();
  const auto in = h2d_stream({1, 2}, float32);
  const auto out = d2h_stream({1, 1}, float32);
  const Tensor x = ops::host_load(in);
  const Tensor w = variable(HostArray::of<float>({2, 1}, {1, 2}), {.name = "w"});

  const Graph layer = ir.create_graph("layer", Linear(), x, 1);
  const CallSiteInfo call = ops::call_with_info(layer, x, InputsDict{{layer.inputs()[1], w}});
  const auto info = transforms::autodiff(layer, {.grads_required = {{layer.inputs()[1]}}});
  const auto [gradient] = ops::call<1>(info.graph, call.outputs(), info.inputs_dict(call));

  const Graph step = ir.create_graph(
      [](const std::vector<Tensor>& terms, const TensorByRef& total) {
        total -= 0.5 * terms[0];
        return std::tuple(terms[0]);
      },
      std::vector{gradient}, w.spec());
  const auto [last] = ops::repeat<1>(step, 2, gradient, w);
  ops::host_store(out, ops::sum(last, {.axis = 0, .keepdims = true}) + 1);

  const nn::Sequential model(nn::Linear(2, 2), ops::relu,
                             nn::Sequential(nn::LayerNorm(2), ops::tanh));
  optim::SGD(model.parameters()).minimize([&](const optim::Batch&) { return ops::sum(model(x)); });

  const std::vector<float> data{3, 4};
  const Outputs outputs = Session(ir).run({{in, HostView(data, {1, 2})}});
  return outputs[out].item<float>() == 78 ? 0 : 1;
}
