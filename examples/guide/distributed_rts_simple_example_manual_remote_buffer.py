"""Two processes keep the halves of a variable in remote buffers, and load and store them."""

import abele
from abele import ops

ir = abele.Ir(replication="popdist")
with ir.main_graph:
    buffer = abele.replica_sharded_buffer((2,), abele.int32)
    handle = abele.remote_replica_sharded_variable([1, 1], buffer, 0)
    shard = ops.remote_load(buffer, 0)
    product = ops.matmul(ops.collectives.replicated_all_gather(shard), abele.variable([2, 2]))
    output = abele.d2h_stream((), abele.int32, "product")
    ops.host_store(output, product)
    # Each of the two replicas contributes ones.
    shard += ops.collectives.replicated_reduce_scatter(abele.constant([1, 1]))
    ops.remote_store(buffer, 0, shard)

session = abele.Session(ir)
assert session.run()[output] == 4
result = session.get_tensor_data(handle)
print("x =", result.tolist())
assert result.tolist() == [3, 3]
