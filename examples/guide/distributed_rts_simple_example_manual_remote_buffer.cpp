// Two processes keep the halves of a variable in remote buffers, and load and store them.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const auto ones = HostArray::of<int>({2}, {1, 1});

  const abele::Ir ir(abele::Replication::from_launcher());
  const auto building = ir.main_graph().enter();
  const abele::RemoteBuffer buffer = abele::replica_sharded_buffer({2}, abele::int32);
  const Tensor handle = abele::remote_replica_sharded_variable(ones, buffer, /*offset=*/0);
  const Tensor shard = ops::remote_load(buffer, 0);
  const Tensor whole = ops::collectives::replicated_all_gather(shard);
  const auto output = abele::d2h_stream({}, abele::int32, "product");
  ops::host_store(output, ops::matmul(whole, abele::variable(HostArray::of<int>({2}, {2, 2}))));
  // Each of the two replicas contributes ones.
  shard += ops::collectives::replicated_reduce_scatter(abele::constant(ones));
  ops::remote_store(buffer, 0, shard);

  const abele::Session session(ir);
  guide::check("product", session.run()[output], {}, {4});
  guide::check("x", session.get_tensor_data(handle), {2}, {3, 3});
}
