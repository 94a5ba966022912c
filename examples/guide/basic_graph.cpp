// Traces a function into a subgraph, and calls it.

#include <vector>

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const auto increment = [](const Tensor& x) {
    const std::vector<float> ones(x.nelms(), 1);
    return x + abele::HostView(ones, x.shape());
  };

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto input = abele::h2d_stream({2, 2}, abele::float32, "x");
  const Tensor x = ops::host_load(input);
  const abele::Graph graph = ir.create_graph("increment", increment, x);
  const auto [y] = ops::call<1>(graph, x);
  const auto output = abele::d2h_stream(y.shape(), y.dtype(), "y");
  ops::host_store(output, y);

  const auto data = HostArray::of<float>({2, 2}, {1, 2, 3, 4});
  guide::check("y", abele::Session(ir).run({{input, data}})[output], {2, 2}, {2, 3, 4, 5});
}
