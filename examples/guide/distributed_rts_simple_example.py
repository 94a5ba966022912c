"""Two processes each keep half of a variable, and update it with their part of a sum."""

import abele
from abele import ops

ir = abele.Ir(replication="popdist")
with ir.main_graph:
    handle, shard = abele.replica_sharded_variable([1, 1])
    product = ops.matmul(ops.collectives.replicated_all_gather(shard), abele.variable([2, 2]))
    output = abele.d2h_stream((), abele.int32, "product")
    ops.host_store(output, product)
    # Each of the two replicas contributes ones.
    shard += ops.collectives.replicated_reduce_scatter(abele.constant([1, 1]))

session = abele.Session(ir)
assert session.run()[output] == 4
result = session.get_tensor_data(handle)
print("x =", result.tolist())
assert result.tolist() == [3, 3]
