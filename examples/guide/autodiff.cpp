// Differentiates a graph that has been called, and calls its gradient graph.

#include <abele/abele.h>

#include "check.h"
#include "linear.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto input = abele::h2d_stream({2, 2}, abele::float32, "x");
  const Tensor x = ops::host_load(input);
  const Tensor w = abele::variable(HostArray::of<float>({2, 2}, {0.5, -1, 0.25, 2}));
  const Tensor b = abele::variable(HostArray::of<float>({2}, {1, -1}));

  guide::Linear linear;
  const abele::Graph graph = ir.create_graph("linear", linear, x, /*out_features=*/2);
  const auto forward = ops::call_with_info(graph, x, linear.bind(w, b));

  const auto gradient = abele::transforms::autodiff(graph);
  const Tensor d_y = abele::constant(HostArray::of<float>({2, 2}, {1, 1, 1, 1}));
  const auto [d_x, d_w, d_b] = ops::call<3>(gradient.graph, d_y, gradient.inputs_dict(forward));

  const auto y_output = abele::d2h_stream({2, 2}, abele::float32, "y");
  const auto d_w_output = abele::d2h_stream({2, 2}, abele::float32, "d_w");
  ops::host_store(y_output, forward.parent_output(0));
  ops::host_store(d_w_output, d_w);

  const auto data = HostArray::of<float>({2, 2}, {1, 2, 3, 4});
  const abele::Outputs outputs = abele::Session(ir).run({{input, data}});
  guide::check("y", outputs[y_output], {2, 2}, {2, 2, 3.5, 4});
  guide::check("d_w", outputs[d_w_output], {2, 2}, {4, 4, 6, 6});
}
