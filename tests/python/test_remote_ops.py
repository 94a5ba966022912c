"""Offsets of remote loads and stores, and which graphs' code may be loaded."""

import numpy as np
import pytest

import abele
import popxl
from abele import ops
from streaming import assert_same, load, store


def numbered_buffer():
    """Its three entries hold 10, 11 and 12."""
    buffer = abele.remote_buffer((), abele.int32, entries=3)
    return buffer, [abele.remote_variable(10 + offset, buffer, offset) for offset in range(3)]


def test_an_offset_is_any_one_integer(ir, device):
    (buffer, _), feeds = numbered_buffer(), {}
    arrays = [np.int8(2), np.uint8([1]), np.int32([[0]]), np.int64(1), np.uint64(2)]
    offsets = [2, *arrays, *(load(array, feeds) for array in arrays), abele.variable(1)]
    output = store(ops.stack([ops.remote_load(buffer, offset) for offset in offsets]))
    result = abele.Session(ir, device).run(feeds, downcast_inputs=False)[output]
    assert_same(result, np.int32([12, *[12, 11, 10, 11, 12] * 2, 11]))


@pytest.mark.parametrize("name", ["remote_load", "remote_load_", "remote_store"])
@pytest.mark.parametrize(
    "stray", [np.int8(-1), np.int32(3), np.int64(2**32), np.uint64(2**64 - 1)], ids=str
)
def test_a_stray_offset_makes_the_run_raise(ir, device, name, stray):
    (buffer, _), feeds = numbered_buffer(), {}
    operands = [] if name == "remote_load" else [ops.init((), abele.int32)]
    result = getattr(ops, name)(buffer, load(stray, feeds), *operands)
    if result is not None:
        store(result)
    session = abele.Session(ir, device)
    with pytest.raises(IndexError, match=rf"remote_(load|store).*{stray}.*test_remote_ops.py:\d+"):
        session.run(feeds, downcast_inputs=False)
    session.run(dict.fromkeys(feeds, np.zeros_like(stray)), downcast_inputs=False)


def test_an_offset_beyond_the_entries_is_refused_at_once(ir):
    buffer, _ = numbered_buffer()
    before = str(ir)
    with pytest.raises(IndexError, match=r"remote_load: offset 3 .* 3 entries.*test_remote_ops"):
        ops.remote_load(buffer, 3)
    assert str(ir) == before


def test_under_popxl_the_entries_may_come_after_their_use():
    ir = popxl.Ir()
    with ir.main_graph:
        buffer = popxl.remote_buffer((), popxl.int32)
        popxl.ops.remote_store(buffer, 4, popxl.constant(7))
        output = store(popxl.ops.remote_load(buffer, 4))
    buffer.entries = 5
    with popxl.Session(ir) as session:
        assert session.run()[output] == 7


@pytest.mark.usefixtures("ir")
def test_a_loaded_tensor_has_the_meta_shape_of_its_buffer():
    buffer = abele.remote_buffer((4,), abele.float32)
    buffer.meta_shape = (7,)
    loaded = ops.remote_load(buffer, 0, "entry")
    assert (loaded.name, loaded.meta_shape) == ("entry", (7,))
    assert ops.remote_load_(buffer, 0, ops.init((4,), abele.float32)).meta_shape == (7,)


def test_whose_code_cannot_be_loaded(ir):
    graph = ir.create_empty_graph()
    refused = {
        "another Ir": abele.Ir().create_empty_graph(),
        "is a program": ir.main_graph,
        "its own code": graph,
    }
    with graph:
        for reason, target in refused.items():
            with pytest.raises(ValueError, match=f"remote_code_load: .*{reason}.*test_remote_ops"):
                ops.remote_code_load(target, "executable")
    for destination in ("compute_buffer", "io_buffer", ""):
        with pytest.raises(NotImplementedError, match=f"got '{destination}'.*test_remote_ops"):
            ops.remote_code_load(graph, destination)
    assert not graph.ops
    assert not ir.main_graph.ops
