// Two processes each keep half of a variable, and update it with their part of a sum.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const auto ones = HostArray::of<int>({2}, {1, 1});

  const abele::Ir ir(abele::Replication::from_launcher());
  const auto building = ir.main_graph().enter();
  const auto [handle, shard] = abele::replica_sharded_variable(ones);
  const Tensor whole = ops::collectives::replicated_all_gather(shard);
  const auto output = abele::d2h_stream({}, abele::int32, "product");
  ops::host_store(output, ops::matmul(whole, abele::variable(HostArray::of<int>({2}, {2, 2}))));
  // Each of the two replicas contributes ones.
  shard += ops::collectives::replicated_reduce_scatter(abele::constant(ones));

  const abele::Session session(ir);
  guide::check("product", session.run()[output], {}, {4});
  guide::check("x", session.get_tensor_data(handle), {2}, {3, 3});
}
