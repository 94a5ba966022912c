// Any graph may load another's code, and a graph may be called without a load.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Graph;
using abele::Tensor;

int main() {
  // It stands for a graph whose code is too large to keep loaded.
  const auto twice = [](const Tensor& x) { return 2 * x.T().T(); };
  // A Graph is no tensor, so it stays an argument at build time.
  const auto load = [](const Graph& graph) { ops::remote_code_load(graph); };

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Tensor x = abele::variable(1.0);
  const Graph graph = ir.create_graph(twice, x.spec());
  const Graph loader = ir.create_graph(load, graph);

  load(graph);
  ops::call(loader);
  const auto [y] = ops::call<1>(graph, x);

  for (const Graph& target : {graph, loader}) {
    const Graph outer = ir.create_graph(load, target);
    load(outer);
    ops::call(outer);
  }
  const auto [z] = ops::call<1>(graph, y);
  const auto output = abele::d2h_stream({}, abele::float32, "x");
  ops::host_store(output, z);

  guide::check("x", abele::Session(ir).run()[output], {}, {4});
}
