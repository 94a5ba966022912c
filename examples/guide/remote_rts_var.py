"""Two replicas each keep half of a remote variable, and gather it to work on the whole."""

import abele
from abele import ops

ir = abele.Ir()
ir.replication_factor = 2
with ir.main_graph:
    buffer = abele.remote_buffer((1,), abele.int32)
    handle = abele.remote_replica_sharded_variable([1, 2], buffer)
    # This is how the gather knows the shape of the whole.
    assert buffer.meta_shape == (2,)

    x = ops.collectives.replicated_all_gather(ops.remote_load(buffer, 0))
    ops.var_updates.accumulate_(x, abele.variable([3, 4]))
    ops.remote_store(buffer, 0, ops.collectives.replica_sharded_slice(x))

session = abele.Session(ir)
session.run()
result = session.get_tensor_data(handle)
print("x =", result)
assert result.tolist() == [4, 6]
