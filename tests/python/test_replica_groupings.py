"""The number of replicas, their groupings, and variables that differ between groups."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

import abele
import popxl
from abele import ops
from streaming import assert_same, store

# The stride and size of groupings of 8 replicas, with their assignments and transposes.
TABLE = [
    (1, 8, [0, 0, 0, 0, 0, 0, 0, 0], [0, 1, 2, 3, 4, 5, 6, 7]),
    (1, 2, [0, 0, 1, 1, 2, 2, 3, 3], [0, 1, 0, 1, 0, 1, 0, 1]),
    (4, 2, [0, 1, 2, 3, 0, 1, 2, 3], [0, 0, 0, 0, 1, 1, 1, 1]),
    (2, 2, [0, 1, 0, 1, 2, 3, 2, 3], [0, 0, 1, 1, 0, 0, 1, 1]),
]
IRREGULAR = [0, 0, 1, 1, 0, 0, 1, 1]


@pytest.fixture
def ir():
    ir = abele.Ir(replication=8)
    with ir.main_graph:
        yield ir


@pytest.fixture(params=[abele, popxl], ids=lambda module: module.__name__)
def module(request):
    return request.param


@pytest.mark.parametrize(("stride", "size", "assignment", "transposed"), TABLE)
def test_strided_groupings(ir, stride, size, assignment, transposed):
    grouping = ir.replica_grouping(stride, size)
    assert (grouping.assignment, grouping.transpose().assignment) == (assignment, transposed)
    assert (grouping.stride, grouping.group_size, grouping.num_groups) == (stride, size, 8 // size)
    assert grouping.is_const
    assert grouping.const_rg is grouping
    assert (grouping.to_device_map, grouping.to_host_map) == (None, None)
    assert grouping.transpose().transpose() == grouping
    assert {grouping} == {ir.replica_grouping_from_assignments(assignment)}


def test_defaults_and_equality(ir):
    assert ir.replica_grouping() == ir.replica_grouping(1, 8) != abele.Ir(8).replica_grouping()
    assert ir.replica_grouping(stride=4) == ir.replica_grouping(4, 2) != ir.replica_grouping(2, 2)
    assert ir.replica_grouping(stride=4, group_size=1).stride == 1
    assert ir.replica_grouping() != "all"
    assert ir.replica_grouping().ir is ir
    assert repr(ir.replica_grouping(4)) == "ReplicaGrouping(stride=4, group_size=2, num_groups=4)"


@pytest.mark.parametrize(
    ("assignment", "refined", "to_device", "to_host"),
    [
        (IRREGULAR, (1, 2), [0, 1, 0, 1], [0, 1]),
        ([0, 1, 1, 0, 0, 1, 1, 0], (4, 2), [0, 1, 1, 0], [0, 1]),
        ([0, 0, 1, 2, 1, 3, 2, 3], (1, 1), [0, 0, 1, 2, 1, 3, 2, 3], [0, 2, 3, 5]),
    ],
)
def test_groupings_of_no_constant_stride(ir, assignment, refined, to_device, to_host):
    grouping = ir.replica_grouping_from_assignments(assignment)
    assert not grouping.is_const
    assert grouping.const_rg == ir.replica_grouping(*refined)
    assert (grouping.to_device_map, grouping.to_host_map) == (to_device, to_host)
    assert repr(grouping) == f"ReplicaGrouping(assignment={assignment})"
    with pytest.raises(NotImplementedError, match="no constant stride"):
        _ = grouping.stride


@pytest.mark.parametrize(
    ("stride", "size"), [(0, 1), (-2, 2), (3, 1), (16, 1), (1, 0), (1, 3), (4, 4), (2, 2**62)]
)
def test_strides_and_sizes_must_divide_the_replicas(ir, stride, size):
    with pytest.raises(ValueError, match=r"replica_grouping: .*8 replicas.*test_replica_groupings"):
        ir.replica_grouping(stride, size)


@pytest.mark.parametrize(
    ("assignment", "problem"),
    [
        ([0, 1], "each of the 8 replicas"),
        ([0, 0, 0, 0, 0, 1, 1, 1], "of one size"),
        ([1, 1, 1, 1, 0, 0, 0, 0], "order of appearance"),
        ([0, 0, 0, 0, -1, -1, -1, -1], "order of appearance"),
    ],
)
def test_wrong_assignments(ir, assignment, problem):
    with pytest.raises(ValueError, match=f"replica_grouping_from_assignments: .*{problem}"):
        ir.replica_grouping_from_assignments(assignment)


def test_groupings_have_no_constructor():
    with pytest.raises(RuntimeError, match=r"ir\.replica_grouping"):
        abele.ReplicaGrouping()


def test_the_count_is_settable_until_there_is_a_session(module):
    ir = module.Ir(replication=4)
    assert (ir.replication_factor, ir.instance_replication_factor) == (4, 4)
    ir.replication_factor = 2
    with pytest.raises(ValueError, match="replication_factor"):
        ir.replication_factor = 0
    assert (ir.instance_replication_factor, ir.replica_grouping().group_size) == (2, 2)
    module.Session(ir)
    with pytest.raises(RuntimeError, match="has a Session"):
        ir.replication_factor = 4
    assert ir.replication_factor == 2


@pytest.mark.parametrize("replication", [0, -1, 2**40, "all"])
def test_wrong_replications(module, replication):
    with pytest.raises(ValueError, match=r"^Ir: "):
        module.Ir(replication)


def test_the_launcher_gives_the_counts(module):
    script = f"""import {module.__name__} as m
ir = m.Ir("popdist")
print(ir.replication_factor, ir.instance_replication_factor, ir.replica_grouping().group_size)
ir.replication_factor = 12
print(*ir._replication)
"""
    launched = {
        "POPDIST_NUM_TOTAL_REPLICAS": "8",
        "POPDIST_NUM_LOCAL_REPLICAS": "2",
        "POPDIST_REPLICA_INDEX_OFFSET": "4",
    }
    for variables, expected in [(launched, "8 2 8\n12 3 6\n"), ({}, "1 1 1\n12 12 0\n")]:
        command = [sys.executable, "-c", script]
        assert subprocess.check_output(command, env=os.environ | variables, text=True) == expected


def test_popxls_options_are_the_state_behind_the_counts():
    ir = popxl.Ir(replication=2)
    options = ir._pb_ir.getSessionOptions()
    assert (options.enableReplicatedGraphs, options.replicatedGraphCount) == (True, 2)
    options.replicatedGraphCount = 4
    assert (ir.replication_factor, ir.replica_grouping().group_size) == (4, 4)
    options.enableDistributedReplicatedGraphs = True
    with pytest.raises(ValueError, match="replication"):
        popxl.Session(ir)
    options.globalReplicationFactor = 8
    assert (ir.replication_factor, ir.instance_replication_factor) == (8, 4)
    assert ir.replica_grouping().group_size == 8
    options.enableDistributedReplicatedGraphs = options.enableReplicatedGraphs = False
    assert (ir.replication_factor, ir.replica_grouping().group_size) == (1, 1)
    popxl.Session(ir)
    with pytest.raises(RuntimeError, match="has a Session"):
        options.enableReplicatedGraphs = True
    assert ir.replication_factor == 1


@pytest.mark.parametrize(
    "rely",
    [
        lambda ir: abele.variable([1, 2], replica_grouping=ir.replica_grouping(group_size=4)),
        lambda _: abele.replica_sharded_variable([1, 2]),
        lambda _: ops.collectives.replicated_all_reduce(abele.constant(1)),
    ],
)
def test_a_count_that_was_relied_on_must_stay(ir, rely):
    rely(ir)
    ir.replication_factor = 4
    with pytest.raises(ValueError, match=r"is 4, but it was 8 for \w+ at .*test_replica_groupings"):
        abele.Session(ir)


def test_the_default_grouping_follows_the_count(ir, device):
    variable = abele.variable([1, 2], retrieval_mode="all_replicas")
    with pytest.raises(ValueError, match="first axis"):
        abele.variable([1, 2], replica_grouping=ir.replica_grouping(group_size=2))
    ir.replication_factor = 3
    assert variable.replica_grouping.assignment == [0, 0, 0]
    assert abele.Session(ir, device).get_tensor_data(variable).tolist() == [[1, 2]] * 3


def test_a_grouping_must_be_of_this_ir_as_it_is(ir):
    with pytest.raises(ValueError, match="another Ir"):
        abele.variable(1, replica_grouping=abele.Ir(8).replica_grouping())
    stale = ir.replica_grouping()
    ir.replication_factor = 2
    with pytest.raises(ValueError, match="of 8 replicas, but the Ir now has 2"):
        abele.variable(1, replica_grouping=stale)


@pytest.mark.parametrize("mode", [None, "one_per_group", "all_replicas"])
@pytest.mark.parametrize(("size", "on_host"), [(8, (3, 3)), (2, (4, 3, 3)), (1, (8, 3, 3))])
def test_shapes_of_grouped_variables(module, size, on_host, mode):
    ir = module.Ir(replication=8)
    grouping = ir.replica_grouping(group_size=size)
    with ir.main_graph:
        v = module.variable(np.zeros(on_host), replica_grouping=grouping, retrieval_mode=mode)
    assert (v.shape, v.shape_on_replica, v.shape_on_host) == ((3, 3), (3, 3), on_host)
    assert (v.replica_grouping, v.retrieval_mode) == (grouping, mode or "one_per_group")


@pytest.mark.parametrize(("module", "error"), [(abele, ValueError), (popxl, abele.CoreError)])
def test_wrong_variables(module, error):
    ir = module.Ir(replication=4)
    with ir.main_graph:
        for data in [1.0, np.zeros((3, 2))]:
            with pytest.raises(error, match="must count the 2 groups"):
                module.variable(data, replica_grouping=ir.replica_grouping(group_size=2))
        with pytest.raises(ValueError, match="retrieval_mode"):
            module.variable(1.0, retrieval_mode="first")
    assert ir.main_graph.tensors == ()


@pytest.mark.parametrize("mode", ["one_per_group", "all_replicas"])
@pytest.mark.parametrize("assignment", [row[2] for row in TABLE] + [IRREGULAR, list(range(8))])
def test_each_group_starts_with_its_row(ir, device, assignment, mode):
    grouping = ir.replica_grouping_from_assignments(assignment)
    rows = np.arange(3 * grouping.num_groups, dtype=np.int32).reshape(-1, 3)
    data = rows if len(rows) > 1 else rows[0]
    variable = abele.variable(data, replica_grouping=grouping, retrieval_mode=mode)
    steps, stream = (
        100 * np.arange(24, dtype=np.int32).reshape(8, 3),
        abele.h2d_stream((3,), abele.int32),
    )
    variable += ops.host_load(stream)
    output = store(variable)
    session = abele.Session(ir, device)
    expected = rows[assignment] + steps
    assert_same(session.run({stream: steps})[output], expected)
    if mode == "one_per_group":
        expected = expected[np.unique(assignment, return_index=True)[1]].reshape(data.shape)
    assert_same(session.get_tensor_data(variable), expected)


def test_a_memmap_has_one_row_for_each_group(ir, device, tmp_path):
    memmap = np.memmap(tmp_path / "weights", np.int32, "w+", shape=(2, 1))
    memmap[:] = [[10], [20]]
    grouping = ir.replica_grouping_from_assignments(IRREGULAR)
    with pytest.raises(ValueError, match="all_replicas"):
        abele.variable(memmap, replica_grouping=grouping, retrieval_mode="all_replicas")
    variable = abele.variable(memmap, replica_grouping=grouping)
    variable += 1
    with abele.Session(ir, device) as session:
        session.run()
    assert session.get_tensor_data(variable) is memmap
    assert memmap.tolist() == [[11], [21]]


def test_popxl_copies_a_memmap_of_no_constant_stride(tmp_path, capfd):
    memmap = np.memmap(tmp_path / "weights", np.int32, "w+", shape=(2, 1))
    ir = popxl.Ir(replication=8)
    with ir.main_graph:
        v = popxl.variable(memmap, replica_grouping=ir.replica_grouping_from_assignments(IRREGULAR))
        v += 1
    assert capfd.readouterr().err.count("np.memmap is copied") == 1
    with popxl.Session(ir) as session:
        session.run()
    assert (session.get_tensor_data(v).tolist(), memmap.tolist()) == ([[1], [1]], [[0], [0]])


def test_a_replicas_rank_is_hidden_and_outlives_a_discarded_graph(ir, device):
    grouping = ir.replica_grouping(stride=2, group_size=4)

    def own_part(t):
        return ops.collectives.replicated_slice(t, group=grouping)

    def failing(t):
        own_part(t)
        raise KeyError

    table = abele.variable([10, 11, 12, 13])
    with pytest.raises(KeyError):
        ir.create_graph(failing, table)
    part = own_part(table)
    assert [t.name for t in ir.main_graph.tensors] == ["t", "t__t0"]
    first, second = store(part), store(own_part(table) + 10)
    assert str(ir).count("abele.variable constant") == 1
    outputs = abele.Session(ir, device).run()
    assert outputs[first].tolist() == [10, 10, 11, 11, 12, 12, 13, 13]
    assert outputs[second].tolist() == [20, 20, 21, 21, 22, 22, 23, 23]


def test_a_grouping_may_be_part_of_what_is_copied():
    settings = {"group": abele.Ir(replication=4).replica_grouping(stride=2)}
    assert copy.deepcopy(settings) == settings
    assert copy.copy(settings["group"]).assignment == [0, 1, 0, 1]
