// Reads a variable and a constant from the host, and writes the variable.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Tensor a = abele::variable(3, {.name = "a"});
  const Tensor b = abele::constant(1, {.name = "b"});
  const auto total = abele::d2h_stream({}, abele::int32, "total");
  ops::host_store(total, a + b);

  const abele::Session session(ir);
  guide::check("total", session.run()[total], {}, {4});
  guide::check("a", session.get_tensor_data(a), {}, {3});
  guide::check("b", session.get_tensor_data(b), {}, {1});

  session.write_variable_data(a, 5);
  guide::check("a after the write", session.get_tensor_data(a), {}, {5});
}
