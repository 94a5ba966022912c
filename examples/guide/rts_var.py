"""Two replicas each keep half of a variable on the device. Updates last without a store."""

import abele
from abele import ops

ir = abele.Ir(replication=2)
with ir.main_graph:
    handle, shard = abele.replica_sharded_variable([1, 2], abele.int32)
    update = ops.collectives.replica_sharded_slice(abele.variable([3, 4]))
    ops.var_updates.accumulate_(shard, update)

# Leaving the block collects the shards.
with abele.Session(ir) as session:
    session.run()
result = session.get_tensor_data(handle)
print("x =", result)
assert result.tolist() == [4, 6]
