// Ops take effect in the order of their creation, so a read after a write sees it.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Tensor x = abele::variable(1.0);
  const auto output = abele::d2h_stream({}, abele::float32, "x");
  // PopXL needs this scope. Here it only states what holds anyway.
  const auto ordered = abele::in_sequence();
  ops::var_updates::copy_var_update_(x, abele::constant(5.0));
  ops::host_store(output, x);

  guide::check("x", abele::Session(ir).run()[output], {}, {5});
}
