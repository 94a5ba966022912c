// Shapes are static, so one function gives a graph for each set of them.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const auto product = [](const Tensor& x, const Tensor& w) { return ops::matmul(x, w); };

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto input = abele::h2d_stream({2, 2}, abele::float32, "x");
  const Tensor x = ops::host_load(input);
  const Tensor matrix = abele::variable(HostArray::of<float>({2, 2}, {1, 1, 1, 1}));
  const Tensor vector = abele::variable(HostArray::of<float>({2}, {1, 1}));

  const auto [hidden] = ops::call<1>(ir.create_graph(product, x, matrix), x, matrix);
  const auto [y] = ops::call<1>(ir.create_graph(product, hidden, vector), hidden, vector);
  const auto output = abele::d2h_stream(y.shape(), y.dtype(), "y");
  ops::host_store(output, y);

  const auto data = HostArray::of<float>({2, 2}, {1, 2, 3, 4});
  guide::check("y", abele::Session(ir).run({{input, data}})[output], {2}, {6, 14});
}
