// Calls one graph twice, with different values for an input that it declared itself.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const auto shift = [](const Tensor& x) { return x + abele::graph_input(x.shape(), x.dtype()); };

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto input = abele::h2d_stream({2, 2}, abele::float32, "x");
  const Tensor x = ops::host_load(input);
  const Tensor ones = abele::variable(HostArray::of<float>({2, 2}, {1, 1, 1, 1}));
  const Tensor twos = abele::variable(HostArray::of<float>({2, 2}, {2, 2, 2, 2}));

  const abele::Graph graph = ir.create_graph("shift", shift, x);
  const auto [once] = ops::call<1>(graph, x, ones);
  const auto [twice] = ops::call<1>(graph, once, twos);
  const auto output = abele::d2h_stream({2, 2}, abele::float32, "y");
  ops::host_store(output, twice);

  const auto data = HostArray::of<float>({2, 2}, {1, 2, 3, 4});
  guide::check("y", abele::Session(ir).run({{input, data}})[output], {2, 2}, {4, 5, 6, 7});
}
