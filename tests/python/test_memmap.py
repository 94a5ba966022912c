"""Variables whose host copy is an `np.memmap`."""

import gc
import weakref

import numpy as np
import pytest

import abele


@pytest.fixture
def path(tmp_path):
    np.arange(6, dtype=np.float32).tofile(tmp_path / "weights")
    return tmp_path / "weights"


def counter(memmap):
    ir = abele.Ir()
    with ir.main_graph:
        v = abele.variable(memmap)
        v += 1
    return ir, v


def test_a_download_fills_the_file_and_flushes(path, device):
    memmap = np.memmap(path, np.float32, shape=(2, 3))
    ir, v = counter(memmap)
    flushes = []
    memmap.flush = lambda: flushes.append(memmap[0, 0])
    with abele.Session(ir, device) as session:
        session.run()
        assert flushes == []
        assert session.get_tensor_data(v) is memmap
        session.run()
    assert flushes == [1, 2]
    assert session.get_tensors_data([v])[v] is memmap
    assert np.fromfile(path, np.float32).tolist() == [2, 3, 4, 5, 6, 7]


def test_a_read_only_file_is_left_alone(path):
    file = np.memmap(path, np.float32, "r")
    ir, variable = counter(file)
    with abele.Session(ir) as session:
        assert session.get_tensor_data(variable) is file
        session.run()
        assert session.get_tensor_data(variable).tolist() == [1, 2, 3, 4, 5, 6]
        with pytest.raises(ValueError, match="read-only"):
            session.weights_to_host()
    assert np.fromfile(path, np.float32).tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize("use", [abele.variable, abele.utils.to_numpy])
def test_it_is_never_converted(path, use):
    for memmap, dtype in [
        (np.memmap(path, np.float32), abele.int32),
        (np.memmap(path, np.float64), None),
        (np.memmap(path, np.float32, shape=(2, 3), order="F"), None),
    ]:
        with pytest.raises(ValueError, match=r"never converted|row-major"):
            use(memmap, dtype)


def test_the_file_is_held_as_long_as_the_session(path):
    memmap = np.memmap(path, np.float32)
    watched, session = weakref.ref(memmap), abele.Session(counter(memmap)[0])
    del memmap
    gc.collect()
    assert watched() is not None
    del session
    gc.collect()
    assert watched() is None
