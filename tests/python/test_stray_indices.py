"""An index out of range makes the run raise, and touches no memory that it should not."""

import inspect

import numpy as np
import pytest

import abele
import popxl
from abele import ops
from op_table import INTEGERS
from streaming import assert_same, evaluate, f32, load, store

TABLE = f32(10, 20, 30)


def ones_for(indices):
    return abele.constant(np.ones(indices.shape, np.float32))


def rows_for(t, labels):
    return ops.broadcast_to(t, (*labels.shape, 3))


# Each takes the table and a vector of indices, and calls its op on its own line.
COUNTING_FROM_THE_END = {
    "gather": lambda t, i: ops.gather(t, i),  # noqa: PLW0108
    "groupedgather": lambda t, i: ops.groupedgather(t[None], i[None], 1),
    "take_along_axis": lambda t, i: ops.take_along_axis(t, i),  # noqa: PLW0108
    "scatter": lambda t, i: ops.scatter(t, i, ones_for(i)),
    "scatter_reduce": lambda t, i: ops.scatter_reduce(ones_for(i), i, "sum", t),
    "sparse_accumulate_": lambda t, i: ops.var_updates.sparse_accumulate_(t, ones_for(i), i),
}
COUNTING_FROM_ZERO = {
    "dynamic_slice": lambda t, i: ops.dynamic_slice(t, i[-1:], [0], [1], False),
    "dynamic_update": lambda t, i: ops.dynamic_update(t, i[-1:], t[:1], [0], [1], False),
    "cross_entropy": lambda t, i: ops.cross_entropy(rows_for(t, i), i),
    "nll_loss": lambda t, i: ops.nll_loss(rows_for(t, i), i),
}
INDEXED = COUNTING_FROM_THE_END | COUNTING_FROM_ZERO


def strays_of(name, dtype):
    info = np.iinfo(dtype)
    # A check that looked at 32 bits alone would take 2**32 for 0.
    strays = [3, -4 if name in COUNTING_FROM_THE_END else -1, info.min, info.max, 2**32]
    return [stray for stray in strays if stray != 0 and info.min <= stray <= info.max]


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "uint64"])
@pytest.mark.parametrize("name", INDEXED)
def test_a_stray_index_raises_and_the_session_stays_usable(ir, device, name, dtype):
    feeds, indices = {}, (np.arange(17) % 3).astype(dtype)
    stream = store(INDEXED[name](load(TABLE, feeds), load(indices, feeds)))
    session = abele.Session(ir, device)
    before = session.run(feeds)[stream]

    line = inspect.getsourcelines(INDEXED[name])[1]
    for stray in strays_of(name, dtype):
        indices[-1] = stray
        with pytest.raises(IndexError, match=rf"^{name}: .* {stray} .*indices\.py:{line}\)"):
            session.run(feeds)
    indices[-1] = 1
    assert_same(session.run(feeds)[stream], before)


@pytest.mark.parametrize("name", INDEXED)
def test_a_stray_constant_raises_in_the_run(ir, device, name):
    store(INDEXED[name](ops.identity(abele.constant(TABLE)), abele.constant([5])))
    session = abele.Session(ir, device)
    with pytest.raises(IndexError, match=name):
        session.run()


@pytest.mark.parametrize("dtype", INTEGERS[:4], ids=str)
@pytest.mark.parametrize("name", COUNTING_FROM_THE_END)
def test_negative_indices_count_from_the_end(device, name, dtype):
    indices = np.resize(np.array([-1, -3], dtype), 17)
    results = [evaluate(device, INDEXED[name], TABLE, each) for each in (indices, indices + 3)]
    assert_same(*results)


def test_a_table_may_be_longer_than_the_index_type_counts(compute):
    table, indices = np.arange(300, dtype=np.float32), np.array([-1, -128, 127], np.int8)
    assert_same(compute(ops.gather, table, indices), f32(299, 172, 127))


@pytest.mark.parametrize("position", [0, 7, 8, 15])
def test_the_first_stray_index_is_reported(device, position):
    indices = np.where(np.arange(17) < position, 0, np.arange(100, 117)).astype(np.int32)
    with pytest.raises(IndexError, match=rf" {100 + position} is outside \[-3, 3\)"):
        evaluate(device, ops.gather, TABLE, indices)


def test_the_step_finishes(ir, device):
    steps = abele.variable(0)
    store(ops.gather(abele.constant(TABLE), steps + 2))
    steps += 1
    session = abele.Session(ir, device)
    session.run()
    with pytest.raises(IndexError):
        session.run()
    assert session.get_tensor_data(steps) == 2


def test_a_stray_gather_gives_zeros_on_request(compute):
    table, indices = f32(np.nan, 20, 30), np.array([5, -4, -1, 2**31 - 1, 1], np.int32)
    result = compute(lambda t, i: ops.gather(t, i, zero_OOR=True), table, indices)
    assert_same(result, f32(0, 0, 30, 0, 20))


def test_a_stray_gather_is_clamped_under_popxl(device, monkeypatch):
    monkeypatch.setenv("ABELE_DEVICE", device)
    ir = popxl.Ir()
    with ir.main_graph:
        stream = store(popxl.ops.gather(popxl.variable(TABLE), popxl.variable([5, -9, -1])))
    with popxl.Session(ir, "ipu_model") as session:
        assert_same(session.run()[stream], f32(30, 10, 30))
