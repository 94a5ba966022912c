// Two processes have a replica each. Both supply the whole variable, and both read it back.

#include <abele/abele.h>

#include "check.h"

using abele::HostArray;
using abele::Tensor;

int main() {
  const abele::Ir ir(abele::Replication::from_launcher());
  const auto building = ir.main_graph().enter();
  const Tensor x = abele::variable(HostArray::of<int>({2, 4}, {0, 1, 2, 3, 4, 5, 6, 7}),
                                   {.replica_grouping = ir.replica_grouping({.group_size = 1})});
  guide::check("a replica holds one row", x.shape() == abele::Shape{4});
  x += 1;

  const abele::Session session(ir);
  {
    // The download at the end of the scope involves every process.
    const auto attached = session.enter();
    session.run();
  }
  guide::check("x", session.get_tensor_data(x), {2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
}
