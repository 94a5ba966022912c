// Two replicas each keep half of a remote variable, and gather it to work on the whole.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::HostArray;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  ir.set_replication_factor(2);
  const auto building = ir.main_graph().enter();
  const abele::RemoteBuffer buffer = abele::remote_buffer({1}, abele::int32);
  const Tensor handle =
      abele::remote_replica_sharded_variable(HostArray::of<int>({2}, {1, 2}), buffer);
  guide::check("the buffer knows the shape of the whole", buffer.meta_shape() == abele::Shape{2});

  const Tensor x = ops::collectives::replicated_all_gather(ops::remote_load(buffer, 0));
  x += abele::variable(HostArray::of<int>({2}, {3, 4}));
  ops::remote_store(buffer, 0, ops::collectives::replica_sharded_slice(x));

  const abele::Session session(ir);
  session.run();
  guide::check("x", session.get_tensor_data(handle), {2}, {4, 6});
}
