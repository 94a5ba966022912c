"""A grouping says which replicas start with the same value of a variable."""

import numpy as np

import abele

values = np.arange(8.0 * 3 * 3).reshape(8, 3, 3)

ir = abele.Ir(replication=8)
with ir.main_graph:
    alone = ir.replica_grouping(group_size=1)
    neighbours = ir.replica_grouping(group_size=2)
    strided = ir.replica_grouping(stride=4)
    # With several groups, the data has a leading axis that counts them.
    variables = [
        abele.variable(values[0]),
        abele.variable(values, replica_grouping=alone),
        abele.variable(values[:4], replica_grouping=neighbours),
        abele.variable(values[:4], replica_grouping=neighbours, retrieval_mode="all_replicas"),
        abele.variable(values[:4], replica_grouping=strided),
        abele.variable(values[:4], replica_grouping=strided, retrieval_mode="all_replicas"),
    ]
assert all(variable.shape == (3, 3) for variable in variables)

# The host reads a value for each group, or else for each replica.
session = abele.Session(ir)
rows = [0, range(8), range(4), [0, 0, 1, 1, 2, 2, 3, 3], range(4), [0, 1, 2, 3, 0, 1, 2, 3]]
for variable, expected in zip(variables, rows, strict=True):
    result = session.get_tensor_data(variable)
    print(variable.replica_grouping.assignment, result.shape)
    np.testing.assert_array_equal(result, np.take(values, np.array(expected), axis=0))
