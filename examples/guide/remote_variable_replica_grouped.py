"""Each replica has its own remote buffer, and here its own row of a variable."""

import numpy as np

import abele
from abele import ops

data = np.arange(64).reshape(2, 32)

ir = abele.Ir(replication=2)
with ir.main_graph:
    buffer = abele.remote_buffer((32,), abele.int32)
    handle = abele.remote_variable(data, buffer, replica_grouping=ir.replica_grouping(group_size=1))
    x = ops.remote_load(buffer, 0)
    x += 1
    ops.remote_store(buffer, 0, x)

with abele.Session(ir) as session:
    session.run()
result = session.get_tensor_data(handle)
print("x =", result)
assert result.tolist() == (data + 1).tolist()
