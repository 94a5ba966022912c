// Two replicas each keep half of a variable on the device. Updates last without a store.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;

int main() {
  const abele::Ir ir(2);
  const auto building = ir.main_graph().enter();
  const auto [handle, shard] = abele::replica_sharded_variable(HostArray::of<int>({2}, {1, 2}));
  shard +=
      ops::collectives::replica_sharded_slice(abele::variable(HostArray::of<int>({2}, {3, 4})));

  const abele::Session session(ir);
  {
    // Leaving the scope collects the shards.
    const auto attached = session.enter();
    session.run();
  }
  guide::check("x", session.get_tensor_data(handle), {2}, {4, 6});
}
