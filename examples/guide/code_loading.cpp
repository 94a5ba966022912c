// Says where a graph's code starts to be needed. One load can serve several calls.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  // It stands for a graph whose code is too large to keep loaded.
  const auto twice = [](const Tensor& x) { return 2 * x.T().T(); };

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  Tensor x = abele::variable(1.0);
  const abele::Graph graph = ir.create_graph(twice, x.spec());

  ops::remote_code_load(graph);
  for (int i = 0; i < 3; ++i) x = ops::call(graph, x).front();

  // Here the code is released after each call.
  for (int i = 0; i < 3; ++i) {
    ops::remote_code_load(graph);
    x = ops::call(graph, x).front();
  }
  const auto output = abele::d2h_stream({}, abele::float32, "x");
  ops::host_store(output, x);

  const abele::Session session(ir);
  guide::check("x", session.run()[output], {}, {64});
  guide::check("the code was loaded four times", session.stats().code_loads == 4);
}
