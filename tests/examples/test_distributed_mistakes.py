"""PopXL's own distributed examples have six mistakes. Each gets an error that shows the way."""

import numpy as np
import pytest

import popxl
from popxl import ops


def pair():
    return popxl.variable([2, 2])


def buffer():
    return popxl.replica_sharded_buffer((2,), popxl.int32)


def alone():
    return popxl.gcg().ir.replica_grouping(group_size=1)


def shard():
    return popxl.replica_sharded_variable([1, 1])[1]


LINE = r".*test_distributed_mistakes.py:\d+"

# The exception, words of its message, and the mistake.
MISTAKES = [
    (TypeError, "'grouping'", lambda: popxl.variable(np.ones((2, 4)), grouping=alone())),
    (AttributeError, "'matmul_'", lambda: ops.matmul_(pair(), pair())),
    (AttributeError, "'int'", lambda: popxl.dtypes.int),
    (
        TypeError,
        rf"remote_buffer: RemoteBuffer, offset: .*got \(\w+, int, RemoteBuffer{LINE}",
        lambda: popxl.remote_replica_sharded_variable([1, 1], 0, buffer()),
    ),
    (
        TypeError,
        rf"expected \(remote_buffer: RemoteBuffer, offset: .*got \(\w+, RemoteBuffer, int\){LINE}",
        lambda: ops.remote_store(shard(), buffer(), 0),
    ),
    (
        ValueError,
        rf"replicated_all_gather: axis .* not ReplicaGrouping; pass it as group={LINE}",
        lambda: ops.collectives.replicated_all_gather(shard(), alone()),
    ),
]


@pytest.mark.parametrize(("error", "text", "mistake"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_gets_a_clear_error(error, text, mistake):
    with popxl.Ir(replication=2).main_graph, pytest.raises(error, match=text):
        mistake()
