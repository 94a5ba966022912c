"""Every public op, and its gradient, against NumPy in float64."""

import importlib
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import abele
from abele import ops
from op_table import EXACT, TABLE, is_float, scaled
from public_ops import PUBLIC_OPS
from streaming import as_tuple, assert_same, evaluate_all

# Finite differences evaluate the function twice for each element.
MOST_ELEMENTS_TO_DIFFERENTIATE = 400
# Finite differences are no better than this, so it serves float64 too.
GRADIENT_TOLERANCE = {"rtol": 2e-5, "atol": 1e-5}

for table in sorted(Path(__file__).parent.glob("op_table_*.py")):
    importlib.import_module(table.stem)


def test_every_public_op_is_in_the_table():
    assert {op.__name__ for op in PUBLIC_OPS.values()} == set(TABLE)


def assert_close(actual, expected, tolerance, case):
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_allclose(actual, expected, **tolerance, err_msg=str(case))


@pytest.mark.parametrize("name", TABLE)
def test_values(name, device):
    cases = TABLE[name]
    results = evaluate_all(device, [(case.build, case.arrays) for case in cases])
    for case, outputs in zip(cases, results, strict=True):
        for actual, wide in zip(outputs, case.expected(case.wide_arrays()), strict=True):
            dtype = case.dtype_for(wide)
            assert (actual.dtype, actual.shape) == (dtype, wide.shape), str(case)
            if not is_float(dtype):
                np.testing.assert_array_equal(actual, wide, err_msg=str(case))
            elif case.tolerance is EXACT:
                with np.errstate(over="ignore"):
                    assert_close(actual, wide.astype(dtype), EXACT, case)
            else:
                assert_close(actual, wide, scaled(case.tolerance, dtype), case)


def float_positions(arrays):
    return [index for index, array in enumerate(arrays) if is_float(array.dtype)]


def float_results(case, arrays):
    return [y for y in case.expected(arrays) if y.dtype == np.float64]


def can_differentiate(case):
    return (
        case.differentiable
        and float_positions(case.arrays)
        and sum(array.size for array in case.arrays) <= MOST_ELEMENTS_TO_DIFFERENTIATE
        and float_results(case, case.wide_arrays())
    )


DIFFERENTIABLE = [name for name in TABLE if any(map(can_differentiate, TABLE[name]))]


def gradient_job(case, seeds):
    """A function of the case's arrays and the gradients of its results, and those arrays."""

    def outputs(*xs):
        # A copy makes each output distinct, even where an op returns its operand.
        return [ops.identity(y) for y in as_tuple(case.build(*xs)) if y.dtype.is_floating_point]

    def gradients(*tensors):
        inputs, provided = tensors[: len(case.arrays)], tensors[len(case.arrays) :]
        forward = abele.get_ir().create_graph(outputs, *inputs)
        required = [forward.inputs[index] for index in float_positions(case.arrays)]
        info = abele.transforms.autodiff(forward, grads_required=required)
        site = ops.call_with_info(forward, inputs)
        return ops.call(info.graph, provided, inputs_dict=info.inputs_dict(site))

    return gradients, [*case.arrays, *seeds]


def finite_differences(case, seeds, position, step=1e-6):
    arrays, seeds = case.wide_arrays(), [seed.astype(np.float64) for seed in seeds]

    def objective():
        return sum(map(np.vdot, float_results(case, arrays), seeds))

    x = arrays[position]
    gradient = np.empty_like(x)
    for index in np.ndindex(x.shape):
        middle = x[index]
        x[index] = middle + step
        above = objective()
        x[index] = middle - step
        gradient[index] = (above - objective()) / (2 * step)
        x[index] = middle
    return gradient


def significant_bits(dtype):
    return ml_dtypes.finfo(dtype).nmant


@cache
def gradient_cases(name):
    """Each case with gradients for its results, and the gradients that these give its inputs."""
    rng = np.random.default_rng(1)
    found = []
    for case in filter(can_differentiate, TABLE[name]):
        results = float_results(case, case.wide_arrays())
        seeds = [np.asarray(rng.uniform(-1, 1, y.shape), case.dtype_for(y)) for y in results]
        expected = [finite_differences(case, seeds, at) for at in float_positions(case.arrays)]
        found.append((case, seeds, expected))
    return found


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients(name, device):
    cases = gradient_cases(name)
    results = evaluate_all(device, [gradient_job(case, seeds) for case, seeds, _ in cases])
    for (case, seeds, expected), gradients in zip(cases, results, strict=True):
        inputs = [case.arrays[at] for at in float_positions(case.arrays)]
        narrowest = min((x.dtype for x in inputs + seeds), key=significant_bits)
        tolerance = GRADIENT_TOLERANCE
        if narrowest.itemsize < 4:
            # A rule may round the forward result, and each step that follows from it.
            tolerance = dict.fromkeys(tolerance, 4 * 2.0 ** -significant_bits(narrowest))
        for x, actual, wanted in zip(inputs, gradients, expected, strict=True):
            assert (actual.dtype, actual.shape) == (x.dtype, x.shape), str(case)
            assert_close(actual, wanted, tolerance, case)


@pytest.mark.parametrize("name", ["detach", "detach_"])
def test_detach_blocks_the_gradient(name, device):
    case = TABLE[name][3]
    seeds = [np.ones_like(case.arrays[0])]
    [[gradient]] = evaluate_all(device, [gradient_job(case, seeds)])
    assert_same(gradient, np.zeros((3, 9), np.float32))


def curved_cases(name):
    """Half are enough, since each is tried in float64. A fixed narrower result would spoil that."""
    return [case for case in TABLE[name] if can_differentiate(case) and case.result is None][::2]


def curvature_job(case, weights, u, v):
    """The second derivative along `u` and `v` of the weighted squares of the case's results."""
    positions = float_positions(case.arrays)

    def curvature(*tensors):
        def objective(floats):
            given = dict(zip(positions, floats, strict=True))
            results = case.build(*(ops.identity(given.get(i, t)) for i, t in enumerate(tensors)))
            results = [y for y in as_tuple(results) if y.dtype.is_floating_point]
            return along([ops.cast(y, abele.float64) ** 2 for y in results], weights)

        def slope(floats):
            return along(abele.grad(objective)(floats), u)

        return along(abele.grad(slope)([tensors[at] for at in positions]), v)

    def along(tensors, arrays):
        pairs = zip(tensors, arrays, strict=True)
        return sum(ops.sum(t * abele.constant(array, abele.float64)) for t, array in pairs)

    return curvature, case.wide_arrays()


def second_difference(case, weights, u, v, step):
    def objective(along_u, along_v):
        arrays = case.wide_arrays()
        for at, first, second in zip(float_positions(arrays), u, v, strict=True):
            arrays[at] = np.asarray(arrays[at] + step * (along_u * first + along_v * second))
        return sum(map(np.vdot, map(np.square, float_results(case, arrays)), weights))

    corners = objective(1, 1) - objective(1, -1) - objective(-1, 1) + objective(-1, -1)
    return corners / (2 * step) ** 2


@pytest.mark.parametrize("name", [name for name in DIFFERENTIABLE if curved_cases(name)])
def test_second_derivatives(name):
    rng, smooth = np.random.default_rng(2), []
    cases = curved_cases(name)
    for case in cases:
        weights = [rng.uniform(-1, 1, y.shape) for y in float_results(case, case.wide_arrays())]
        floats = [case.arrays[at] for at in float_positions(case.arrays)]
        u, v = ([rng.uniform(-1, 1, x.shape) for x in floats] for _ in range(2))
        fine, coarse = (second_difference(case, weights, u, v, step) for step in (1e-4, 2e-4))
        # If they disagree, a kink lies within the step. Otherwise their errors can cancel.
        if np.isclose(fine, coarse, rtol=1e-3, atol=1e-3):
            smooth.append((case, curvature_job(case, weights, u, v), (4 * fine - coarse) / 3))
    assert len(smooth) >= 0.75 * len(cases)
    results = evaluate_all("reference", [job for _, job, _ in smooth])
    for (case, _, expected), [actual] in zip(smooth, results, strict=True):
        assert_close(actual, expected, {"rtol": 1e-4, "atol": 1e-4}, case)
