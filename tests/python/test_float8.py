"""Float8 on the host and on each device, against ml_dtypes."""

import sys
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import abele
import popart
import popxl
import references
from abele import fp8_utils, ops
from streaming import assert_same, evaluate, evaluate_all, f32, store

NAN, INF = np.nan, np.inf
TWINS = {
    abele.float8_143: ml_dtypes.float8_e4m3fnuz,
    abele.float8_152: ml_dtypes.float8_e5m2fnuz,
    abele.float8_e4m3fn: ml_dtypes.float8_e4m3fn,
    abele.float8_e5m2: ml_dtypes.float8_e5m2,
}
EVERY_FLOAT16 = np.arange(2**16, dtype=np.uint16).view(np.float16)
EVERY_BYTE = np.arange(256, dtype=np.uint8)


@pytest.fixture(params=TWINS, ids=lambda dtype: dtype.name)
def dtype(request):
    return request.param


def values_of(narrow):
    return narrow.view(TWINS[abele.dtype.as_dtype(narrow)]).astype(np.float64)


def assert_same_codes(actual, expected):
    """Asserts equal bytes, except that of the NaNs of a type, any will do."""
    is_nan = np.isnan(values_of(expected))
    assert abele.dtype.as_dtype(actual) is abele.dtype.as_dtype(expected)
    assert_same(np.isnan(values_of(actual)), is_nan)
    assert_same(actual.view(np.uint8)[~is_nan], expected.view(np.uint8)[~is_nan])


def rounded(x, dtype, scale=0, saturate=False):
    """For an `x` that float32 holds when scaled, since ml_dtypes rounds by way of that."""
    with np.errstate(all="ignore"):
        scaled = x.astype(np.float64) * 2.0**scale
        if saturate:
            largest = float(ml_dtypes.finfo(TWINS[dtype]).max)
            scaled = np.where(np.isfinite(scaled), scaled.clip(-largest, largest), scaled)
        return scaled.astype(TWINS[dtype])


def cast_on_host(x, dtype, scale=0, saturate=False):
    return fp8_utils.host_pow2scale_cast_to_fp8(x, dtype, scale, nan_on_overflow=not saturate)


def cast_on(device, x, dtype, scale=0, saturate=False):
    cast = partial(ops.pow2scale_cast_to_fp8, data_type=dtype, saturate=saturate)
    return evaluate(device, cast, x, np.int32(scale))


@pytest.fixture(params=["host", "cpu", "reference"])
def cast(request):
    return cast_on_host if request.param == "host" else partial(cast_on, request.param)


@pytest.mark.parametrize(("scale", "saturate"), [(0, False), (0, True), (-9, False), (5, True)])
def test_every_float16_rounds_as_in_ml_dtypes(cast, dtype, scale, saturate):
    actual = cast(EVERY_FLOAT16, dtype, scale, saturate)
    assert actual.dtype == dtype.as_numpy()
    assert_same_codes(actual, rounded(EVERY_FLOAT16, dtype, scale, saturate))


def around_ties(dtype, wide):
    """Each tie with its neighbours in `wide`, and the values that they round to."""
    grid = values_of(EVERY_BYTE[:128].view(TWINS[dtype]))
    grid = grid[np.isfinite(grid)]
    below, above = grid[:-1], grid[1:]
    ties = ((below + above) / 2).astype(wide)
    even = np.where(np.arange(ties.size) % 2, above, below)
    x = np.concatenate([np.nextafter(ties, wide(0)), ties, np.nextafter(ties, wide(INF))])
    expected = np.concatenate([below, even, above])
    return np.concatenate([x, -x]), np.concatenate([expected, -expected])


@pytest.mark.parametrize("wide", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [-32, 31])
def test_a_cast_rounds_once(cast, dtype, wide, scale):
    x, expected = around_ties(dtype, wide)
    assert_same(values_of(cast(x * wide(2.0**-scale), dtype, scale)), expected)


def test_constants_fold_to_the_same_values(dtype):
    x = f32(0.75, 17, 19, 250, 464, 480, 61440, -1e-9, -0.0, 3e38, INF, -INF, NAN)

    def casts():
        scalars = [abele.constant(number) for number in x]
        return ops.stack([ops.pow2scale_cast_to_fp8(t, abele.constant(0), dtype) for t in scalars])

    assert_same_codes(evaluate("cpu", casts), rounded(x, dtype))


def test_known_values(cast):
    def codes(dtype, *numbers):
        return cast(f32(*numbers), dtype).view(np.uint8).tolist()

    assert codes(abele.float8_143, 0.75, 1.5, 240, 250, -0.0) == [0x3C, 0x44, 0x7F, 0x80, 0]
    assert codes(abele.float8_152, 0.25, 57344, 2**-17, INF) == [0x38, 0x7F, 0x01, 0x80]
    x = f32(17, 19, 300, 480)
    assert values_of(cast(x, abele.float8_e4m3fn, saturate=True)).tolist() == [16, 20, 288, 448]
    assert_same(values_of(cast(x, abele.float8_e4m3fn)), np.array([16, 20, 288, NAN]))


def test_a_product_beyond_float32_saturates(cast, dtype):
    x = f32(3e38, -3e38, INF, NAN)
    assert_same_codes(cast(x, dtype, 31, saturate=True), rounded(x, dtype, saturate=True))


@pytest.mark.parametrize("where", ["host", "cpu", "reference"])
def test_every_code_widens_and_is_then_multiplied(where, dtype):
    narrow = EVERY_BYTE.view(dtype.as_numpy())
    wide_dtypes = [abele.float16, abele.float32, abele.float64][: 3 if where == "host" else 2]
    cases = [(wide, scale) for wide in wide_dtypes for scale in (0, -32, -12, 7, 31)]
    if where == "host":
        results = [[fp8_utils.host_pow2scale_cast_from_fp8(narrow, *case)] for case in cases]
    else:
        jobs = [
            (partial(ops.pow2scale_cast_from_fp8, data_type=wide), (narrow, np.int32(scale)))
            for wide, scale in cases
        ]
        results = evaluate_all(where, jobs)
    for (wide, scale), [actual] in zip(cases, results, strict=True):
        with np.errstate(all="ignore"):
            expected = (values_of(narrow) * 2.0**scale).astype(wide.as_numpy())
        assert_same(actual, expected)
        assert_same(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


def test_every_byte_passes_through_variables_calls_and_shape_ops(device, dtype):
    narrow = EVERY_BYTE.view(dtype.as_numpy()).reshape(16, 16)

    def moved(t):
        v = abele.variable(narrow, dtype)
        (called,) = ops.call(abele.gir().create_graph(lambda x: x.T, v), v)
        rows = ops.gather(t, abele.constant([3, 0]))
        return ops.concat([called, t[::-1], rows, abele.constant(narrow[:1], dtype)])

    codes = narrow.view(np.uint8)
    expected = np.concatenate([codes.T, codes[::-1], codes[[3, 0]], codes[:1]])
    assert_same(evaluate(device, moved, narrow).view(np.uint8), expected)


def quarters(shape, dtype, seed=0):
    """Every float8 type holds these, and float32 holds sums of their products."""
    return rounded(np.random.default_rng(seed).integers(-7, 8, shape) / 4, dtype)


PRODUCTS = {
    "matmul": (ops.matmul_pow2scaled, np.matmul, (2, 5, 33), (33, 17), {}),
    "conv": (
        ops.conv_pow2scaled, references.conv, (2, 4, 5, 6), (6, 2, 2, 3),
        {"stride": (2, 1), "padding": (1, 0, 0, 2), "dilation": (1, 2), "groups": 2},
    ),
    "conv_transpose": (
        ops.conv_transpose_pow2scaled, references.conv_transpose, (2, 3, 4, 3), (3, 2, 2, 3),
        {"stride": (2, 2), "padding": (1, 0, 0, 1), "output_padding": (1, 0)},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", PRODUCTS)
def test_scaled_products_of_any_two_formats(device, name):
    op, meaning, lhs_shape, rhs_shape, options = PRODUCTS[name]
    cases = [
        (quarters(lhs_shape, left), quarters(rhs_shape, right, 1), np.int32(scale))
        for left, scale in zip(TWINS, (0, -3, 5, -20), strict=True)
        for right in TWINS
    ]
    results = evaluate_all(device, [(partial(op, **options), case) for case in cases])
    for (lhs, rhs, scale), [actual] in zip(cases, results, strict=True):
        exact = meaning(values_of(lhs), values_of(rhs), **options) * 2.0 ** int(scale)
        assert_same(actual, exact.astype(np.float16))


def test_products_are_summed_in_float32_and_scaled_before_they_are_rounded(device, dtype):
    x = rounded(np.full(5000, 192.0), dtype)
    pixel = x.reshape(1, -1, 1, 1)
    products = evaluate_all(device, [
        (ops.matmul_pow2scaled, (x, x, np.int32(-12))),
        (ops.conv_pow2scaled, (pixel, pixel, np.int32(-12))),
        (ops.conv_transpose_pow2scaled, (pixel, x.reshape(-1, 1, 1, 1), np.int32(-12))),
    ])  # fmt: skip
    assert [product.item() for [product] in products] == [np.float16(45000)] * 3


IMAGE = partial(ops.init, (1, 1, 2, 2), abele.float8_143)
SCALED_OPS = {
    "pow2scale_cast_to_fp8": lambda: (ops.init((3,), abele.float32),),
    "pow2scale_cast_from_fp8": lambda: (IMAGE(),),
    "matmul_pow2scaled": lambda: (IMAGE(), IMAGE()),
    "conv_pow2scaled": lambda: (IMAGE(), IMAGE()),
    "conv_transpose_pow2scaled": lambda: (IMAGE(), IMAGE()),
}
DATA_TYPES = {"pow2scale_cast_to_fp8": abele.float8_152, "pow2scale_cast_from_fp8": abele.float16}


def apply_scaled(module, name, scale, operands=None, **options):
    if name in DATA_TYPES:
        options = {"data_type": DATA_TYPES[name], **options}
    return getattr(module.ops, name)(*(operands or SCALED_OPS[name]()), scale, **options)


@pytest.mark.parametrize("name", SCALED_OPS)
def test_a_stray_scale_raises_and_the_session_stays_usable(ir, device, name):
    stream = abele.h2d_stream((), abele.int32)
    store(apply_scaled(abele, name, ops.host_load(stream)))
    session = abele.Session(ir, device)
    for stray in (32, -33, 2**31 - 1, -(2**31)):
        message = rf"{name}: log2_scale {stray} is outside \[-32, 32\) \(.*test_float8\.py:\d+\)"
        with pytest.raises(abele.ScaleError, match=message):
            session.run({stream: stray})
        session.run({stream: -32 if stray < 0 else 31})


@pytest.mark.parametrize("name", SCALED_OPS)
def test_popxl_refuses_a_constant_scale_only_in_a_run_even_if_the_result_is_unused(name):
    ir = popxl.Ir()
    with ir.main_graph:
        apply_scaled(popxl, name, popxl.constant(32))
    with popxl.Session(ir) as session, pytest.raises(popart.poplar_application_runtime_error):
        session.run()


@pytest.mark.parametrize("name", SCALED_OPS)
def test_operands_are_checked_and_then_the_scales_rank_and_dtype(name):
    with popxl.Ir().main_graph:
        vector, real = popxl.constant([1.0]), popxl.constant(1.0)
        for position in range(len(SCALED_OPS[name]())):
            operands = list(SCALED_OPS[name]())
            operands[position] = ops.init((1, 1, 2, 2), abele.int32)
            with pytest.raises(TypeError, match=rf"{name}.*int32"):
                apply_scaled(popxl, name, vector, operands)
        with pytest.raises(ValueError, match=rf"{name}: log2_scale must have rank 0"):
            apply_scaled(popxl, name, vector)
        with pytest.raises(TypeError, match=rf"{name}: log2_scale must be int32"):
            apply_scaled(popxl, name, real)
        if name in DATA_TYPES:
            with pytest.raises(TypeError, match=rf"{name}: data_type.*float64"):
                apply_scaled(popxl, name, popxl.constant(0), data_type=abele.float64)


@pytest.mark.parametrize("name", [name for name in SCALED_OPS if name not in DATA_TYPES])
def test_operands_that_do_not_fit_are_blamed_on_the_scaled_op_and_leave_no_trace(ir, name):
    operands = ops.init((1, 3, 2, 5), abele.float8_143), IMAGE(), abele.constant(0)
    before = str(ir)
    line = sys._getframe().f_lineno + 2
    with pytest.raises(ValueError, match=rf"^{name}: .*test_float8\.py:{line}\)"):
        getattr(ops, name)(*operands)
    assert str(ir) == before


@pytest.mark.usefixtures("ir")
def test_float8_is_never_made_by_accident(dtype):
    with pytest.raises(TypeError, match="pow2scale_cast_to_fp8"):
        ops.cast(abele.constant(1.0), dtype)
    for module in (abele, popxl):
        with pytest.raises(TypeError, match="needs an explicit dtype"):
            module.constant(cast_on_host(f32(1), dtype))


@pytest.mark.parametrize("module", [abele, popxl], ids=["abele", "popxl"])
@pytest.mark.parametrize("make", ["variable", "constant"])
def test_variables_and_constants_convert_their_data(module, make):
    x = f32(0.375, 200, -200)
    ir = module.Ir()
    with ir.main_graph:
        make = partial(getattr(module, make), dtype=abele.float8_143)
        streams = [
            store(make(x)),
            store(make(x, log2_scale=1)),
            store(make(x, log2_scale=1, nan_on_overflow=False)),
            store(make(cast_on_host(x, abele.float8_143))),
        ]
        with pytest.raises(TypeError):
            make([1, 2])
        with pytest.raises(RuntimeError):
            make(x, dtype=abele.float16, log2_scale=1)
    with module.Session(ir) as session:
        outputs = session.run()
    expected = [[0.375, 192, -192], [0.75, NAN, NAN], [0.75, 240, -240], [0.375, 192, -192]]
    assert_same([values_of(outputs[stream]) for stream in streams], np.array(expected))


def test_host_functions_refuse_other_dtypes():
    narrow = cast_on_host(f32(1), abele.float8_143)
    to_float8 = [
        fp8_utils.host_pow2scale_cast_to_fp8,
        fp8_utils.host_fp8_mse_scale,
        fp8_utils.host_fp8_mse_scale_pb,
    ]
    for function in to_float8:
        for arguments in [(f32(1),), (f32(1), abele.float16), (np.array([1]), abele.float8_143)]:
            with pytest.raises(RuntimeError, match=function.__name__):
                function(*arguments)
    for arguments in [(narrow,), (narrow, abele.int32), (f32(1), abele.float32)]:
        with pytest.raises(RuntimeError, match="host_pow2scale_cast_from_fp8"):
            fp8_utils.host_pow2scale_cast_from_fp8(*arguments)


def test_host_casts_take_any_layout_and_keep_the_shape(dtype):
    x = np.arange(6, dtype=">f8").reshape(2, 3).T
    narrow = cast_on_host(x, dtype, 3)
    back = fp8_utils.host_pow2scale_cast_from_fp8(narrow[::-1], abele.float64, -3)
    assert_same(back, x[::-1].astype(float))
    assert [cast_on_host(np.ones(shape), dtype).shape for shape in [(), (0, 2)]] == [(), (0, 2)]


def test_the_best_scale_is_the_lower_middle_of_those_that_lose_nothing():
    # In float8_143 the exponents go from -10 to 7.
    assert fp8_utils.host_fp8_mse_scale(f32(1), abele.float8_143) == (0, -2)
    assert fp8_utils.host_fp8_mse_scale(f32(2**-20, -(2**-3)), abele.float8_143) == (0, 10)
    assert fp8_utils.host_fp8_mse_scale_pb(f32(0, NAN, INF), abele.float8_152) == 0


def test_the_best_scale_gives_up_what_costs_least():
    error, scale = fp8_utils.host_fp8_mse_scale(f32(2**10, 2**-20), abele.float8_143)
    # The scales from -20 to -3 keep the greater number, and none of them the lesser.
    assert (error, scale) == (2.0**-40 / 2, -12)


@pytest.mark.parametrize("saturate", [False, True])
def test_the_gradient_passes_straight_through_rounding_and_saturation(device, dtype, saturate):
    # No float8 type holds these, or has the range for them.
    seed = f32(1.001, -1e-12, 3e9, 7, 0.3)

    def gradient(x):
        def quantised(x):
            narrow = ops.pow2scale_cast_to_fp8(x, abele.constant(3), dtype, saturate)
            wide = ops.pow2scale_cast_from_fp8(
                narrow.reshape((5,)), abele.constant(-1), abele.float32
            )
            return ops.sum(wide * seed)

        return abele.grad(quantised)(x)

    assert_same(evaluate(device, gradient, f32([0.3, 1e-20, -2.2, 1e6, -3e38])), 4 * seed[None])


def test_a_scaled_matmul_has_the_gradient_of_its_rounded_operands(device, dtype):
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((3, 9), np.float32), rng.standard_normal((9, 5), np.float32)
    seed = rng.standard_normal((3, 5)).astype(np.float16)

    def loss(x, w):
        left = ops.pow2scale_cast_to_fp8(x, abele.constant(2), dtype)
        right = ops.pow2scale_cast_to_fp8(w, abele.constant(3), abele.float8_143)
        return ops.sum(ops.matmul_pow2scaled(left, right, abele.constant(-5)) * seed)

    dx, dw = evaluate(device, abele.grad(loss, argnums=(0, 1)), x, w)
    left, right = values_of(rounded(x, dtype, 2)), values_of(rounded(w, abele.float8_143, 3))
    np.testing.assert_allclose(dx, seed @ right.T / 8, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(dw, left.T @ seed / 4, rtol=1e-5, atol=1e-6)
