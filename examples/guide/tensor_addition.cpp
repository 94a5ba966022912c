// Adds a constant to a variable. The result keeps their dtype.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Tensor a = abele::variable(3, {.dtype = abele::int8, .name = "a"});
  const Tensor b = abele::constant(1, {.dtype = abele::int8, .name = "b"});
  const auto total = abele::d2h_stream({}, abele::int8, "total");
  ops::host_store(total, a + b);
  ir.set_num_host_transfers(1);

  const abele::Outputs outputs = abele::Session(ir).run();
  guide::check("total", outputs[total], {}, {4});
  guide::check("the total is int8", outputs[total].dtype() == abele::int8);
}
