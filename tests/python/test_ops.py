"""Every public op, and its gradient, against NumPy in float64."""

import inspect
from functools import cache

import numpy as np
import pytest

import abele
from abele import ops
from op_table import EXACT, TABLE
from streaming import as_tuple, assert_same, evaluate_all

# Finite differences evaluate the function twice for each element.
MOST_ELEMENTS_TO_DIFFERENTIATE = 400


def test_every_public_op_is_in_the_table():
    public = {
        function.__name__
        for module in (ops, ops.var_updates)
        for _, function in inspect.getmembers(module, inspect.isroutine)
    }
    assert public == set(TABLE)


@pytest.mark.parametrize("name", TABLE)
def test_values(name, device):
    cases = TABLE[name]
    results = evaluate_all(device, [(case.build, case.arrays) for case in cases])
    for case, outputs in zip(cases, results, strict=True):
        for actual, wide in zip(outputs, case.expected(case.wide_arrays()), strict=True):
            is_float = wide.dtype.kind == "f"
            expected = wide.astype(np.float32) if is_float else wide
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), str(case)
            if is_float and case.tolerance is not EXACT:
                np.testing.assert_allclose(actual, wide, **case.tolerance, err_msg=str(case))
            else:
                np.testing.assert_array_equal(actual, expected, err_msg=str(case))


def float_positions(arrays):
    return [index for index, array in enumerate(arrays) if array.dtype.kind == "f"]


def can_differentiate(case):
    return (
        case.differentiable
        and float_positions(case.arrays)
        and all(result.dtype == np.float64 for result in case.expected(case.wide_arrays()))
        and sum(array.size for array in case.arrays) <= MOST_ELEMENTS_TO_DIFFERENTIATE
    )


def gradient_job(case, seeds):
    """A function of the case's arrays and the gradients of its results, and those arrays."""

    def gradients(*tensors):
        inputs, provided = tensors[: len(case.arrays)], tensors[len(case.arrays) :]
        # A copy makes each output distinct, even where an op returns its operand.
        forward = abele.get_ir().create_graph(
            lambda *xs: [ops.identity(y) for y in as_tuple(case.build(*xs))], *inputs
        )
        required = [forward.inputs[index] for index in float_positions(case.arrays)]
        info = abele.transforms.autodiff(forward, grads_required=required)
        site = ops.call_with_info(forward, inputs)
        return ops.call(info.graph, provided, inputs_dict=info.inputs_dict(site))

    return gradients, [*case.arrays, *seeds]


def finite_differences(case, seeds, position, step=1e-6):
    arrays = case.wide_arrays()

    def objective():
        return sum(np.sum(y * seed) for y, seed in zip(case.expected(arrays), seeds, strict=True))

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


@cache
def gradient_cases(name):
    """Each case with gradients for its results, and the gradients that these give its inputs."""
    rng = np.random.default_rng(1)
    found = []
    for case in filter(can_differentiate, TABLE[name]):
        results = case.expected(case.wide_arrays())
        seeds = [np.asarray(rng.uniform(-1, 1, y.shape), np.float32) for y in results]
        expected = [finite_differences(case, seeds, at) for at in float_positions(case.arrays)]
        found.append((case, seeds, expected))
    return found


@pytest.mark.parametrize(
    "name", [name for name in TABLE if any(map(can_differentiate, TABLE[name]))]
)
def test_gradients(name, device):
    cases = gradient_cases(name)
    results = evaluate_all(device, [gradient_job(case, seeds) for case, seeds, _ in cases])
    for (case, _, expected), gradients in zip(cases, results, strict=True):
        for actual, wanted in zip(gradients, expected, strict=True):
            assert (actual.dtype, actual.shape) == (np.float32, wanted.shape), str(case)
            np.testing.assert_allclose(actual, wanted, rtol=2e-5, atol=1e-5, err_msg=str(case))


def test_detach_blocks_the_gradient(device):
    case = TABLE["detach"][3]
    seeds = [np.ones_like(case.arrays[0])]
    [[gradient]] = evaluate_all(device, [gradient_job(case, seeds)])
    assert_same(gradient, np.zeros((3, 9), np.float32))
