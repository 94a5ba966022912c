// A loop whose output feeds its first input, while the second stays fixed.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const auto add = [](const Tensor& carried, const Tensor& fixed) { return carried + fixed; };

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto ones = HostArray::of<float>({2, 2}, {1, 1, 1, 1});
  const Tensor start = abele::variable(ones);
  const Tensor step = abele::variable(ones);
  const auto [y] = ops::repeat<1>(ir.create_graph(add, start, step), 2, start, step);
  const auto output = abele::d2h_stream({2, 2}, abele::float32, "y");
  ops::host_store(output, y);

  const abele::Session session(ir);
  guide::check("y", session.run()[output], {2, 2}, {3, 3, 3, 3});
  guide::check("start", session.get_tensor_data(start), {2, 2}, {1, 1, 1, 1});
}
