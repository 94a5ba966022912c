// Lets a callee's write reach the caller's variable, at one call site.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const auto advance = [](const Tensor& x) {
    ops::var_updates::copy_var_update_(x, x + abele::graph_input(x.shape(), x.dtype()));
  };

  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Tensor x = abele::variable(1);
  const auto call = ops::call_with_info(ir.create_graph("advance", advance, x), x, 1);
  // Without this the callee would write to a copy.
  call.set_parent_input_modified(x);
  const auto output = abele::d2h_stream({}, abele::int32, "x");
  ops::host_store(output, x);

  const abele::Session session(ir);
  guide::check("x after one run", session.run()[output], {}, {2});
  guide::check("x after two runs", session.run()[output], {}, {3});
}
