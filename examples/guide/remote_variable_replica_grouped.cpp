// Each replica has its own remote buffer, and here its own row of a variable.

#include <vector>

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostView;
using abele::Tensor;

int main() {
  const std::vector data = guide::count_from(0, 64);

  const abele::Ir ir(2);
  const auto building = ir.main_graph().enter();
  const abele::RemoteBuffer buffer = abele::remote_buffer({32}, abele::int32);
  const Tensor handle = abele::remote_variable(
      HostView(data, {2, 32}), buffer, /*offset=*/0,
      {.dtype = abele::int32, .replica_grouping = ir.replica_grouping({.group_size = 1})});
  const Tensor x = ops::remote_load(buffer, 0);
  x += 1;
  ops::remote_store(buffer, 0, x);

  const abele::Session session(ir);
  {
    const auto attached = session.enter();
    session.run();
  }
  guide::check("x", session.get_tensor_data(handle), {2, 32}, guide::count_from(1, 64));
}
