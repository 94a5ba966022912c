// Repeats a Module, whose weights are bound by name and not by position.

#include <abele/abele.h>

#include "check.h"
#include "linear.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto ones = HostArray::of<float>({2, 2}, {1, 1, 1, 1});
  const Tensor x = abele::variable(ones);
  const Tensor w = abele::variable(ones);
  const Tensor b = abele::variable(HostArray::of<float>({2}, {1, 1}));

  guide::Linear linear;
  const abele::Graph graph = ir.create_graph("linear", linear, x, /*out_features=*/2);
  const auto [y] = ops::repeat<1>(graph, 2, x, linear.bind(w, b));
  const auto output = abele::d2h_stream({2, 2}, abele::float32, "y");
  ops::host_store(output, y);

  guide::check("y", abele::Session(ir).run()[output], {2, 2}, {7, 7, 7, 7});
}
