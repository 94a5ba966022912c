"""Sixteen replicas in eight processes form four groups, each of which shards a row in two."""

import numpy as np

import abele
from abele import ops

data = np.arange(128).reshape(4, 32)

ir = abele.Ir(replication="popdist")
with ir.main_graph:
    # Replicas g and g + 8 hold the first half of row g, and g + 4 and g + 12 the second.
    owners = ir.replica_grouping(stride=4, group_size=4)
    handle, shard = abele.replica_sharded_variable(data, replica_grouping=owners, shard_over=2)
    assert shard.shape == (16,)

    pairs = ir.replica_grouping(stride=4, group_size=2)
    row = ops.collectives.replicated_all_gather(shard, group=pairs)
    row += 1
    ops.var_updates.copy_var_update_(shard, ops.collectives.replica_sharded_slice(row, pairs))

with abele.Session(ir) as session:
    session.run()
result = session.get_tensor_data(handle)
print("x =", result.tolist())
assert result.tolist() == (data + 1).tolist()
