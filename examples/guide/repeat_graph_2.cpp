// A loop that streams, so that one run handles eight batches.

#include <cstddef>
#include <numeric>
#include <vector>

#include <abele/abele.h>

#include "check.h"
#include "linear.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  constexpr int kBatches = 8;
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto input = abele::h2d_stream({2, 2}, abele::float32, "x");
  const auto output = abele::d2h_stream({2, 2}, abele::float32, "y");
  const Tensor w = abele::variable(HostArray::of<float>({2, 2}, {1, 1, 1, 1}));
  const Tensor b = abele::variable(HostArray::of<float>({2}, {1, 1}));

  guide::Linear linear;
  const auto step = [&](const Tensor& /*previous*/) {
    const Tensor y = linear(ops::host_load(input), /*out_features=*/2);
    ops::host_store(output, y);
    return y;
  };
  const Tensor first = ops::init({2, 2}, abele::float32);
  const abele::Graph graph = ir.create_graph("step", step, first);
  ops::repeat(graph, kBatches, first, linear.bind(w, b));
  ir.set_num_host_transfers(kBatches);

  const abele::Shape shape = {kBatches, 2, 2};
  std::vector<float> data(abele::element_count(shape));
  std::iota(data.begin(), data.end(), 0.0F);
  std::vector<double> expected;
  for (std::size_t row = 0; row < data.size(); row += 2) {
    expected.insert(expected.end(), 2, data[row] + data[row + 1] + 1);
  }
  const abele::Outputs outputs = abele::Session(ir).run({{input, abele::HostView(data, shape)}});
  guide::check("y", outputs[output], shape, expected);
}
