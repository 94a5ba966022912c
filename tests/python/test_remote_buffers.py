"""Remote buffers, and the variables that no device holds whole."""

from pathlib import Path

import numpy as np
import pytest

import abele
import popxl
from abele import ops
from streaming import assert_same, store

DATA = np.arange(1, 11, dtype=np.int32).reshape(2, 5)


@pytest.fixture
def ir():
    ir = abele.Ir(replication=4)
    with ir.main_graph:
        yield ir


def shards_of(value, count, size):
    """The rows into which `value` is cut."""
    return np.pad(value.ravel(), (0, count * size - value.size)).reshape(count, size)


def refused(ir, problem, action, *args, **kwargs):
    """Asserts a ValueError that points at this file and leaves `ir` as it was."""
    before = str(ir), ir.main_graph.tensors
    with pytest.raises(ValueError, match=rf"{problem}.* \(.*test_remote_buffers\.py:\d+\)"):
        action(*args, **kwargs)
    assert (str(ir), ir.main_graph.tensors) == before


def test_properties(ir):
    first, second = (
        abele.remote_buffer([2, 3], abele.float16),
        abele.RemoteBuffer((), abele.int8, 5),
    )
    assert [
        (b.remote_buffer_id, b.tensor_shape, b.tensor_dtype, b.entries, b.meta_shape)
        for b in (first, second)
    ] == [(1, (2, 3), abele.float16, 1, ()), (2, (), abele.int8, 5, ())]
    first.set_remote_buffer_info(abele.int32, (4,), 2)
    first.entries, first.meta_shape = 3, [4, 4]
    assert repr(first) == "RemoteBuffer[1: 3 of int32[4]]"
    assert ops.remote_load(first, 2).spec == abele.TensorSpec((4,), abele.int32, (4, 4))
    assert "tensor<3x4xi32>" in str(ir)


def test_a_buffer_needs_a_current_graph():
    with pytest.raises(RuntimeError, match="remote_buffer"):
        abele.remote_buffer((), abele.int32)


def test_wrong_buffers(ir):
    refused(ir, "at least 1 entry", abele.remote_buffer, (2,), abele.int32, 0)
    refused(ir, "remote_buffer", abele.remote_buffer, (-2,), abele.int32)
    refused(ir, "remote_buffer", abele.remote_buffer, (2,), abele.int32, 2**60)
    buffer = abele.remote_buffer((2,), abele.int32)
    assert buffer.remote_buffer_id == 1
    refused(ir, "at least 1 entry", setattr, buffer, "entries", 0)


def test_use_fixes_the_shape_and_dtype(ir):
    buffer = abele.remote_buffer((2,), abele.int32)
    refused(ir, "remote_store", ops.remote_store, buffer, 0, abele.constant(1))
    buffer.set_remote_buffer_info(abele.int32, (3,), 1)
    ops.remote_load(buffer, 0)
    refused(ir, "in use", buffer.set_remote_buffer_info, abele.int32, (2,), 1)
    refused(ir, "in use", buffer.set_remote_buffer_info, abele.float32, (3,), 1)
    buffer.set_remote_buffer_info(abele.int32, (3,), 4)
    assert buffer.entries == 4


def test_validating_a_tensor(ir):
    validate = abele.remote_buffer((3,), abele.int32).validate_tensor_matches_buffer
    validate(abele.constant([1, 2, 3]))
    validate(abele.constant(DATA), num_shards=4)
    refused(ir, r"holds int32\[3\]", validate, abele.constant([1.0, 2.0, 3.0]))
    refused(ir, r"holds int32\[3\]", validate, abele.constant([[1, 2, 3]]))
    refused(ir, r"a shard of .* is int32\[5\]", validate, abele.constant(DATA), 2)
    refused(ir, "at least 1 shard", validate, abele.constant(DATA), 0)


def test_wrong_remote_variables(ir):
    buffer = abele.remote_buffer((10,), abele.int32, entries=3)
    abele.remote_variable(DATA, buffer, 1, name="w")
    refused(ir, "entry 1 .* 'w' already", abele.remote_variable, DATA, buffer, 1)
    for offset in (-1, 3):
        refused(ir, "out of range", abele.remote_variable, DATA, buffer, offset)
    refused(ir, "numbers of elements", abele.remote_variable, DATA[0], buffer)
    refused(ir, "dtypes differ", abele.remote_variable, DATA, buffer, dtype=abele.float32)
    refused(ir, "cut off variable 'w'", setattr, buffer, "entries", 1)
    refused(ir, "in use", buffer.set_remote_buffer_info, abele.int32, (2, 5), 3)
    with ir.create_empty_graph():
        refused(ir, "subgraph", abele.remote_variable, DATA, buffer)


def test_a_buffer_belongs_to_its_ir():
    with abele.Ir().main_graph:
        buffer = abele.remote_buffer((), abele.int32)
    with abele.Ir().main_graph:
        refused(abele.gir(), "another Ir", abele.remote_variable, 1, buffer)


def test_handles_are_for_the_host_alone(ir):
    remote = abele.remote_variable(DATA, abele.remote_buffer((10,), abele.int32))
    handle, shard = abele.replica_sharded_variable(DATA, name="w")
    assert ir.main_graph.variables == (remote, handle)
    assert remote.spec == handle.spec == abele.TensorSpec((2, 5), abele.int32)
    assert (type(shard), shard.shape, shard.meta_shape) == (abele.Tensor, (3,), (2, 5))
    places = [(t.location_info.isRemote(), t.location_info.isSharded()) for t in (remote, handle)]
    assert places == [(True, False), (False, True)]
    refused(ir, "use remote_load", ops.negate, remote)
    refused(ir, "use its shard", ops.negate, handle)
    with pytest.raises(ValueError, match="use remote_load"):
        abele.recompute(lambda t: t + remote)(abele.constant(1))
    with pytest.raises(TypeError):
        abele.Session(ir).get_tensor_data(shard)


@pytest.mark.parametrize(
    ("shape", "size", "shard_over", "entry", "meta_shape"),
    [
        ((2, 5), 4, None, (3,), (2, 5)),
        ((2, 5), 4, 2, (5,), (2, 5)),
        ((2, 5), 2, None, (3,), (5,)),
        ((4, 5), 1, None, (5,), (5,)),
        ((), 4, None, (1,), ()),
    ],
)
def test_sharded_buffers(ir, shape, size, shard_over, entry, meta_shape):
    grouping = ir.replica_grouping(group_size=size)
    buffer = abele.replica_sharded_buffer(shape, abele.int32, grouping, shard_over, entries=2)
    assert (buffer.tensor_shape, buffer.meta_shape, buffer.entries) == (entry, meta_shape, 2)


def test_wrong_shards(ir):
    make, pairs = abele.remote_replica_sharded_variable, ir.replica_grouping(group_size=2)
    for count in (0, 3, 8):
        refused(ir, "must divide", abele.replica_sharded_buffer, (4,), abele.int32, None, count)
        refused(ir, "must divide", abele.replica_sharded_variable, DATA, shard_over=count)
    refused(ir, "first axis", abele.replica_sharded_buffer, (4,), abele.int32, pairs)
    refused(ir, "even 4 shards", make, DATA, abele.remote_buffer((2,), abele.int32))
    quarters = abele.replica_sharded_buffer((5,), abele.int32)
    refused(ir, "must divide", make, DATA, quarters, replica_grouping=pairs)
    buffer = abele.remote_buffer((3,), abele.int32, entries=2)
    make(DATA, buffer)
    assert buffer.meta_shape == (2, 5)
    refused(ir, "meta_shape", make, DATA.T, buffer, 1)
    refused(ir, "holds shards of", setattr, buffer, "meta_shape", (10,))


def test_one_replica(device):
    ir = abele.Ir()
    with ir.main_graph:
        buffer = abele.remote_buffer((10,), abele.int32)
        refused(ir, "only one replica", abele.remote_replica_sharded_variable, DATA, buffer)
        handle, shard = abele.replica_sharded_variable(DATA)
        shard += 1
    session = abele.Session(ir, device)
    session.run()
    assert_same(session.get_tensor_data(handle), DATA + 1)


def test_variables_share_a_buffer_whose_other_entries_are_zeros(ir, device):
    buffer = abele.remote_buffer((5,), abele.int32)
    first = abele.remote_variable(DATA[:1], buffer)
    buffer.entries = 3
    last = abele.remote_variable(DATA, buffer, 2, replica_grouping=ir.replica_grouping(stride=2))
    loads = [store(ops.remote_load(buffer, entry)) for entry in range(3)]

    def add_first_to_last():
        ops.remote_store(buffer, 2, ops.remote_load(buffer, 0) + ops.remote_load(buffer, 2))

    ops.call(ir.create_graph(add_first_to_last))
    session = abele.Session(ir, device)
    outputs = session.run()
    for stream, rows in zip(
        loads, [DATA[[0] * 4], 0 * DATA[[0] * 4], DATA[[0, 1] * 2]], strict=True
    ):
        assert_same(outputs[stream], rows)
    assert_same(session.get_tensor_data(first), DATA[:1])
    assert_same(session.get_tensor_data(last), DATA + DATA[0])


@pytest.mark.parametrize(("size", "count"), [(3, 4), (4, 4), (5, 2), (9, 2), (10, 1), (12, 1)])
def test_a_plain_buffer_holds_the_fewest_shards_that_fit(ir, device, size, count):
    buffer = abele.remote_buffer((size,), abele.int32)
    handle = abele.remote_replica_sharded_variable(DATA, buffer)
    shard = ops.remote_load(buffer, 0)
    output = store(shard)
    ops.remote_store(buffer, 0, shard * 2)
    session = abele.Session(ir, device)
    assert_same(session.run()[output], shards_of(DATA, count, size)[np.arange(4) % count])
    assert_same(session.get_tensor_data(handle), DATA * 2)


def test_a_sharded_buffer_keeps_its_count_though_fewer_would_fit(ir, device):
    buffer = abele.replica_sharded_buffer((2,), abele.int32)
    abele.remote_replica_sharded_variable([7, 8], buffer)
    output = store(ops.remote_load(buffer, 0))
    assert abele.Session(ir, device).run()[output].tolist() == [[7], [8], [0], [0]]


@pytest.mark.parametrize(
    ("assignment", "shard_over", "parts"),
    [
        ([0, 0, 0, 0, 1, 1, 1, 1], None, [0, 1, 2, 3, 0, 1, 2, 3]),
        ([0, 1, 0, 1, 0, 1, 0, 1], 2, [0, 0, 1, 1, 0, 0, 1, 1]),
        ([0, 1, 0, 1, 0, 1, 0, 1], 1, [0, 0, 0, 0, 0, 0, 0, 0]),
        ([0, 0, 1, 1, 0, 0, 1, 1], None, [0, 1, 0, 1, 0, 1, 0, 1]),
    ],
)
@pytest.mark.parametrize("mode", ["one_per_group", "all_replicas"])
def test_which_shard_each_replica_keeps(device, assignment, shard_over, parts, mode):
    ir = abele.Ir(replication=8)
    grouping = ir.replica_grouping_from_assignments(assignment)
    with ir.main_graph:
        handle, shard = abele.replica_sharded_variable(
            DATA, replica_grouping=grouping, shard_over=shard_over, retrieval_mode=mode
        )
        output = store(shard)
    with ir.add_program("update"):
        shard *= 3
    count = max(parts) + 1
    held = np.array([shards_of(row, count, -(-5 // count)) for row in DATA])[assignment, parts]
    session = abele.Session(ir, device)
    assert_same(session.run()[output], held)
    session.run(program="update")
    assert_same(session.run()[output], 3 * held)
    rows = assignment if mode == "all_replicas" else [0, 1]
    assert_same(session.get_tensor_data(handle), 3 * DATA[rows])


def in_remote_memory(module, data):
    buffer = module.remote_buffer((10,), abele.int32)
    ops.remote_store(buffer, 0, ops.remote_load(buffer, 0) + 1)
    return module.remote_variable(data, buffer)


def in_remote_shards(module, data):
    buffer = module.replica_sharded_buffer(data.shape, abele.int32)
    ops.remote_store(buffer, 0, ops.remote_load(buffer, 0) + 1)
    return module.remote_replica_sharded_variable(data, buffer)


def in_shards(module, data):
    handle, shard = module.replica_sharded_variable(data)
    shard += 1
    return handle


@pytest.mark.parametrize("module", [abele, popxl], ids=lambda module: module.__name__)
@pytest.mark.parametrize("count_up", [in_remote_memory, in_remote_shards, in_shards])
def test_a_memmap_stays_the_backing_store(module, count_up, tmp_path):
    DATA.tofile(tmp_path / "weights")
    memmap = np.memmap(tmp_path / "weights", np.int32, shape=DATA.shape)
    ir = module.Ir(replication=4)
    with ir.main_graph:
        handle = count_up(module, memmap)
    with module.Session(ir) as session:
        session.run()
    assert session.get_tensor_data(handle) is memmap
    assert_same(np.fromfile(tmp_path / "weights", np.int32), DATA.ravel() + 1)


def test_files_back_remote_variables(device, tmp_path, monkeypatch):
    assert abele.Ir().options.remote_dir is None
    monkeypatch.setenv("ABELE_REMOTE_DIR", str(tmp_path))
    ir = abele.Ir(replication=2)
    assert ir.options.remote_dir == str(tmp_path)
    with ir.main_graph:
        in_shards(abele, DATA)
        assert str(tmp_path) not in Path("/proc/self/maps").read_text()
        handle = in_remote_memory(abele, np.asfortranarray(DATA, np.int64))
        assert str(tmp_path) in Path("/proc/self/maps").read_text()
    session = abele.Session(ir, device)
    session.run()
    assert_same(session.get_tensor_data(handle), DATA + 1)


def test_a_missing_folder(ir, tmp_path):
    ir.options.remote_dir = tmp_path / "missing"
    buffer = abele.remote_buffer((10,), abele.int32)
    with pytest.raises(RuntimeError, match=r"^remote_variable: .*missing"):
        abele.remote_variable(DATA, buffer)
    ir.options.remote_dir = None
    assert abele.remote_variable(DATA, buffer).name == "t"
