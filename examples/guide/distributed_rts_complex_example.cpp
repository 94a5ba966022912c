// Sixteen replicas in eight processes form four groups, each of which shards a row in two.

#include <vector>

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const std::vector data = guide::count_from(0, 128);

  const abele::Ir ir(abele::Replication::from_launcher());
  const auto building = ir.main_graph().enter();
  // Replicas g and g + 8 hold the first half of row g, and g + 4 and g + 12 the second.
  const auto owners = ir.replica_grouping({.stride = 4, .group_size = 4});
  const auto [handle, shard] = abele::replica_sharded_variable(
      abele::HostView(data, {4, 32}),
      {.dtype = abele::int32, .replica_grouping = owners, .shard_over = 2});
  guide::check("a shard is half a row", shard.shape() == abele::Shape{16});

  const auto pairs = ir.replica_grouping({.stride = 4, .group_size = 2});
  const Tensor row = ops::collectives::replicated_all_gather(shard, {.group = pairs});
  row += 1;
  ops::var_updates::copy_var_update_(shard, ops::collectives::replica_sharded_slice(row, pairs));

  const abele::Session session(ir);
  {
    const auto attached = session.enter();
    session.run();
  }
  guide::check("x", session.get_tensor_data(handle), {4, 32}, guide::count_from(1, 128));
}
