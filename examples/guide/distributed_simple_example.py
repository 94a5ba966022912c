"""Two processes have a replica each. Both supply the whole variable, and both read it back."""

import numpy as np

import abele

ir = abele.Ir(replication="popdist")
with ir.main_graph:
    alone = ir.replica_grouping(group_size=1)
    x: abele.Tensor = abele.variable(np.arange(8).reshape(2, 4), replica_grouping=alone)
    assert x.shape == (4,)
    x += 1

# The download at the end of the block involves every process.
with abele.Session(ir) as session:
    session.run()
result = session.get_tensor_data(x)
print("x =", result.tolist())
assert result.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
