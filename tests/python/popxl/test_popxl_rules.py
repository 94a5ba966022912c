"""Where `popxl` differs from `abele`, and what it adds."""

import inspect

import numpy as np
import pytest

import abele
import popart
import popxl
from popxl import ops
from popxl.ops.utils import check_in_graph, check_tensor_ipu_and_tile_set


def evaluate(module, build, *arrays):
    ir = module.Ir()
    with ir.main_graph:
        streams = [module.h2d_stream(a.shape, module.dtype.as_dtype(a)) for a in arrays]
        result = build(*map(module.ops.host_load, streams))
        output = module.d2h_stream(result.shape, result.dtype)
        module.ops.host_store(output, result)
    with module.Session(ir) as session:
        return session.run(dict(zip(streams, arrays, strict=True)))[output]


def echo(module, dtype, times=1):
    ir = module.Ir()
    with ir.main_graph:
        source, output = module.h2d_stream((), dtype), module.d2h_stream((), dtype)
        module.ops.host_store(output, sum(module.ops.host_load(source) for _ in range(times)))
    return ir, source, output


@pytest.fixture
def ir():
    ir = popxl.Ir()
    with ir.main_graph:
        yield ir


X = np.random.default_rng(0).normal(size=(2, 3, 3)).astype(np.float32)


@pytest.mark.parametrize(("module", "axes"), [(abele, 1), (popxl, (1, 2))])
def test_softmax(module, axes):
    result = evaluate(module, lambda t: module.ops.softmax(t, -2), X)
    np.testing.assert_allclose(result, np.exp(X) / np.exp(X).sum(axes, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize(("module", "axes", "shape"), [(abele, 2, 3), (popxl, (1, 2), (3, 1))])
def test_layer_norm(module, axes, shape):
    w, x = np.float32([1, 2, 3]), np.float64(X)
    normal = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)
    result = evaluate(module, module.ops.layer_norm, X, w, w)
    np.testing.assert_allclose(result, (normal + 1) * w.reshape(shape), atol=1e-5)


@pytest.mark.parametrize(("module", "expected"), [(abele, 6), (popxl, 9)])
def test_which_assignments_mutate(module, expected):
    def update(original):
        t = original
        t += 1
        t -= 1
        t *= 3
        t /= 4
        return original

    assert evaluate(module, update, np.float32(8)) == expected


def test_a_fraction_with_an_integer_tensor():
    assert evaluate(popxl, lambda t: t * 2.5, np.int32(3)) == 6
    with pytest.raises(TypeError):
        evaluate(abele, lambda t: t * 2.5, np.int32(3))


def test_a_stream_that_is_read_too_often():
    ir, source, output = echo(popxl, popxl.int32, times=3)
    ir.num_host_transfers = 2
    with popxl.Session(ir) as session:
        assert session._full_input_shape([]) == (2,)
        assert session.run({source: [1, 10]})[output][0] == 12
        assert session.run({source: [1, 10, 100]})[output][0] == 12
    ir, source, _ = echo(abele, abele.int32, times=3)
    with pytest.raises((RuntimeError, ValueError), match="num_host_transfers"):
        abele.Session(ir).run({source: 1})


def test_an_input_of_another_kind():
    ir, source, output = echo(popxl, popxl.int32)
    with popxl.Session(ir) as session:
        assert session.run({source: np.float64(2.5)})[output] == 2
    ir, source, _ = echo(abele, abele.int32)
    with pytest.raises(TypeError):
        abele.Session(ir).run({source: np.float64(2.5)})


def test_comparing_a_tensor_with_a_number():
    with popxl.Ir().main_graph:
        assert (popxl.constant(1) == 1, popxl.constant(1) != 1) == (False, True)
    with abele.Ir().main_graph, pytest.raises(TypeError, match=r"ops\.equal"):
        _ = abele.constant(1) == 1


def test_a_stray_gather_index():
    arrays = np.float32([1, 2, 3]), np.int32([0, 7])
    assert evaluate(popxl, ops.gather, *arrays).tolist() == [1, 3]
    with pytest.raises((IndexError, RuntimeError), match="gather"):
        evaluate(abele, abele.ops.gather, *arrays)


def test_a_new_session():
    assert abele.Session(abele.Ir()).is_attached
    session = popxl.Session(popxl.Ir())
    assert not session.is_attached
    with pytest.raises(ValueError, match="detached"):
        session.run()


def test_stream_names():
    with popxl.Ir().main_graph:
        assert len({popxl.h2d_stream((), popxl.int32, "x") for _ in range(2)}) == 2
    with abele.Ir().main_graph:
        abele.h2d_stream((), abele.int32, "x")
        with pytest.raises(ValueError, match="x"):
            abele.h2d_stream((), abele.int32, "x")


@pytest.mark.usefixtures("ir")
def test_hints_are_checked_and_dropped():
    m, image = popxl.constant(np.eye(2)), popxl.constant(np.ones((1, 1, 2, 2)))
    assert ops.matmul(m, m, 0.4, popxl.float16, popxl.float16).dtype is popxl.float16
    hints = {
        "available_memory_proportions": ([0.4], [1.5]),
        "partials_types": (["half"], ["double"]),
        "enable_conv_dithering": ([1], [2]),
    }
    for name, (good, bad) in hints.items():
        assert ops.conv(image, image, **{name: good}).shape == (1, 1, 1, 1)
        with pytest.raises(ValueError, match="conv"):
            ops.conv(image, image, **{name: bad})
    with pytest.raises(ValueError, match="partials_type"):
        ops.matmul(m, m, partials_type=popxl.int32)
    with pytest.raises(TypeError):
        abele.ops.matmul(m, m, available_memory_proportion=0.4)
    assert not hasattr(abele.Ir(), "_pb_ir")


@pytest.mark.usefixtures("ir")
def test_errors_name_the_users_line():
    m = popxl.constant(np.ones((2, 3)))
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(popart.popart_exception, match=rf"test_popxl_rules\.py:{line}\)"):
        ops.matmul(m, ops.cast(m.T, popxl.int32))


def test_placement_is_recorded(ir):
    v = popxl.variable(1.0)
    with popxl.ipu(1):
        a = v + 1
        with popxl.transforms.io_tile_exchange():
            context = popxl.context.get_current_context()
            assert (context.ipu_id, context.io_tile_set) == (1, popxl.TileSet.IO)
            assert (context.ir, context.in_sequence) == (ir, False)
            b = ops.io_tile_copy(a)
    c = a.copy_to_ipu(2)
    places = [(t.ipu, t.tile_set) for t in (a, b, c, v + 1)]
    assert places == [(1, "compute"), (1, "io"), (2, "compute"), (0, "compute")]
    with pytest.raises(popxl.errors.UndefinedValue):
        _ = v.ipu
    check_tensor_ipu_and_tile_set(a=a, v=v)
    with pytest.raises(ValueError, match="a and b are on different tile sets"):
        check_tensor_ipu_and_tile_set(a=a, v=v, b=b)
    with pytest.raises(ValueError, match="a and c are on different IPUs"):
        check_tensor_ipu_and_tile_set(a=a, c=c)
    with pytest.raises(ValueError, match="not in"):
        check_in_graph(graph=ir.create_empty_graph(), a=a)


@pytest.mark.parametrize("kind", [popxl.Tensor, popxl.tensor.Variable, popxl.tensor.Constant])
def test_tensors_have_no_constructor(kind):
    with pytest.raises(RuntimeError, match="tensors come from ops"):
        kind()


def test_an_ir_lasts_while_its_main_graph_is_entered():
    with popxl.Ir().main_graph:
        assert isinstance(popxl.gir(), popxl.Ir)


def test_devices_and_subclasses(ir):
    class Mine(popxl.Session):
        def __init__(self):
            self.device = object()
            super().__init__(ir, self.device)

    with Mine() as session:
        assert (type(session), session.ir, session.run()) == (Mine, ir, {})
    with pytest.raises(ValueError, match="device_desc"):
        popxl.Session(ir, "ipu")


def test_the_scale_check_can_be_switched_off(ir):
    narrow = ops.pow2scale_cast_to_fp8(popxl.variable(1.0), popxl.constant(40), popxl.float8_143)
    ops.host_store(popxl.d2h_stream((), narrow.dtype), narrow)
    with popxl.Session(ir) as session, pytest.raises(popart.poplar_application_runtime_error):
        session.run()
    ir._pb_ir.getSessionOptions().throwIfLog2ScaleTensorNotInRange = False
    with popxl.Session(ir) as session:
        session.run()


def test_the_ambiguity_check_runs_on_request(ir):
    v = popxl.variable(1.0)
    ops.relu_(v)
    ops.exp(v)
    popxl.Session(ir)
    ir._pb_ir.getSessionOptions().enableInplaceAmbiguityChecking = True
    with pytest.raises(popart.popart_exception, match=r"^Inplacing ambiguity detected\."):
        popxl.Session(ir)


def test_the_cache_and_dot_options(tmp_path, monkeypatch):
    monkeypatch.setenv("POPXL_CACHE_DIR", str(tmp_path / "cache"))
    ir, _, _ = echo(popxl, popxl.int32, times=2)
    options = ir._pb_ir.getSessionOptions()
    assert (options.enableEngineCaching, options.cachePath) == (True, str(tmp_path / "cache"))
    options.logDir, options.dotChecks = str(tmp_path), {"Final"}
    popxl.Session(ir)
    assert "digraph" in (tmp_path / "Final.dot").read_text()


def test_to_numpy():
    to_numpy = popxl.utils.to_numpy
    assert [to_numpy(x).dtype for x in (1, 1.0, True)] == [np.int32, np.float32, np.bool_]
    assert to_numpy(1, popxl.int64).dtype == to_numpy(1, downcast=False).dtype == np.int64
    assert to_numpy(X.T).flags.c_contiguous
    assert to_numpy(X, copy=False) is X is not to_numpy(X)
    narrow = to_numpy([0.75, 250], popxl.float8_143)
    assert to_numpy(narrow, popxl.float8_143).view(np.uint8).tolist() == [0x3C, 0x80]
    with pytest.raises(TypeError):
        to_numpy([1], popxl.float8_143)
    with pytest.raises(RuntimeError):
        to_numpy(1.0, popxl.float16, log2_scale=0)


def test_seeds():
    numbers = np.random.default_rng(5).integers(2**64, size=3, dtype=np.uint64)
    seeds = popxl.create_seeds(3, offset=2, gradient_accumulation_factor=3)
    assert (seeds.shape, seeds.dtype, popxl.create_seeds(0).shape) == ((3, 2), np.uint32, (2,))
    assert [popxl.random_seed.two_uint32_to_uint64(*pair) for pair in seeds] == numbers.tolist()
    assert popxl.random_seed.uint64_to_two_uint32(2**32 + 2) == (1, 2)
    with pytest.raises(ValueError, match="uint64"):
        popxl.random_seed.uint64_to_two_uint32(2**64)


def test_small_helpers():
    assert popxl.utils.table_to_string([["a", "bb"], [100, 2]]) == "a   | bb\n--------\n100 | 2 "
    assert len(popxl.testing.get_all_int_dtypes(include_signed=False)) == 4
    assert repr(popxl.half) == "popxl.dtypes.float16"
    popart.getLogger().setLevel("TRACE")


def test_a_mask_matches_the_last_axes():
    masked = evaluate(popxl, lambda t: abs(t)[np.array([True, False])], -np.ones((2, 2), np.int32))
    assert masked.tolist() == [[1, 0], [1, 0]]
