"""Runs graph-building functions on arrays. Streams keep the arrays from the constant folder."""

import numpy as np

import abele
from abele import ops


class Exported:
    """An array of another library."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def load(array, feeds):
    """A tensor that `feeds`, as the inputs of a run, will fill with `array`."""
    array = np.asarray(array)
    stream = abele.h2d_stream(array.shape, abele.dtype.as_dtype(array))
    feeds[stream] = array
    return ops.host_load(stream)


def store(tensor):
    stream = abele.d2h_stream(tensor.shape, tensor.dtype)
    ops.host_store(stream, tensor)
    return stream


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def evaluate_all(device, jobs):
    """The results of each (function, arrays) in `jobs`, which share one Ir to compile quickly."""
    ir, feeds, streams = abele.Ir(), {}, []
    with ir.main_graph:
        for function, arrays in jobs:
            results = function(*(load(array, feeds) for array in arrays))
            streams.append([store(result) for result in as_tuple(results)])
    outputs = abele.Session(ir, device).run(feeds)
    return [[outputs[stream] for stream in job] for job in streams]


def evaluate(device, function, *arrays):
    """The result of `function`, or a list if it has several."""
    (results,) = evaluate_all(device, [(function, arrays)])
    return results[0] if len(results) == 1 else results


def evaluate_constants(function, *arrays):
    return evaluate("cpu", lambda: function(*(abele.constant(x, downcast=False) for x in arrays)))


def evaluate_scalars(function, *vectors):
    """Gives an elementwise function each case as scalar constants, which the compiler folds."""

    def each_case():
        cases = (
            [abele.constant(x, downcast=False) for x in case] for case in zip(*vectors, strict=True)
        )
        results = [as_tuple(function(*case)) for case in cases]
        return [ops.stack(column) for column in zip(*results, strict=True)]

    return evaluate("cpu", each_case)


def evaluate_in_every_lane(device, function, *vectors):
    """Repeats the cases to fill whole vectors and a tail, and asserts that each repeat agrees."""
    count = len(vectors[0])
    repeats = 37
    (results,) = evaluate_all(device, [(function, [np.tile(x, repeats) for x in vectors])])
    firsts = [result[:count] for result in results]
    for result, first in zip(results, firsts, strict=True):
        assert result.tobytes() == first.tobytes() * repeats
    return firsts[0] if len(firsts) == 1 else firsts


def f32(*values):
    return np.array(values, np.float32)


def assert_same(actual, expected):
    """Asserts equal dtypes, shapes and values. NaN equals NaN."""
    np.testing.assert_array_equal(actual, expected, strict=True)
