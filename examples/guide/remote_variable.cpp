// A variable that lives outside the device's memory, and is loaded, updated and stored.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const abele::RemoteBuffer buffer = abele::remote_buffer({}, abele::int32);
  // The graph goes through the buffer. The handle is for the host.
  const Tensor handle = abele::remote_variable(1, buffer, /*offset=*/0);
  const Tensor x = ops::remote_load(buffer, 0);
  x += abele::variable(2);
  ops::remote_store(buffer, 0, x);
  const auto output = abele::d2h_stream({}, abele::int32, "x");
  ops::host_store(output, x);

  const abele::Session session(ir);
  guide::check("x", session.run()[output], {}, {3});
  guide::check("the variable", session.get_tensor_data(handle), {}, {3});
}
