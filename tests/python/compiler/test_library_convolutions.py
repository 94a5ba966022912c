"""Convolutions and their gradients, through oneDNN or as dots, against sums written out."""

import numpy as np
import pytest

import abele
from abele import ops
from compiler.compiling import Compiled, whole_numbers
from streaming import assert_same

# The shapes of x and w, then the stride, padding, dilation and groups.
CASES = [
    ((2, 3, 9), (4, 3, 3), [1], [1, 1], [1], 1),
    ((2, 3, 11), (4, 3, 2), [4], [0, 0], [1], 1),
    ((1, 2, 4), (3, 2, 2), [2], [5, 6], [1], 1),
    ((2, 16, 7, 6), (24, 16, 3, 3), [1, 1], [1, 1, 1, 1], [1, 1], 1),
    ((3, 9, 8, 7), (10, 9, 1, 1), [2, 2], [0, 0, 0, 0], [1, 1], 1),
    ((2, 6, 9, 8), (4, 3, 3, 2), [2, 1], [2, 0, 1, 1], [2, 3], 2),
    ((2, 9, 6, 6), (9, 1, 3, 3), [2, 2], [1, 1, 1, 1], [1, 1], 9),
    ((2, 4, 4, 5, 3), (6, 2, 2, 3, 3), [1, 2, 1], [0, 1, 0, 1, 0, 0], [2, 1, 1], 2),
]


def by_hand(x, w, stride, padding, dilation, groups):
    """The output, a gradient to give it, and the gradients of x and w."""
    rank = len(stride)
    widths = [(0, 0), (0, 0), *zip(padding[:rank], padding[rank:], strict=True)]
    padded = np.pad(x, widths)
    reach = (np.array(w.shape[2:]) - 1) * dilation + 1
    sizes = (padded.shape[2:] - reach) // stride + 1
    y = np.zeros((len(x), len(w), *sizes), x.dtype)
    dy, dx, dw = whole_numbers(*y.shape, dtype=x.dtype), np.zeros_like(padded), np.zeros_like(w)
    for f, c, *tap in np.ndindex(w.shape):
        starts = np.array(tap) * dilation
        channel = f // (len(w) // groups) * w.shape[1] + c
        window = (slice(None), channel, *map(slice, starts, starts + sizes * stride, stride))
        y[:, f] += padded[window] * w[(f, c, *tap)]
        dx[window] += dy[:, f] * w[(f, c, *tap)]
        dw[(f, c, *tap)] = np.sum(padded[window] * dy[:, f])
    inside = tuple(slice(low, low + size) for (low, _), size in zip(widths, x.shape, strict=True))
    return y, dy, dx[inside], dw


def with_gradients(*geometry):
    def build(x, w, dy):
        graph = abele.gir().create_graph(lambda x, w: ops.conv(x, w, *geometry), x, w)
        forward = ops.call_with_info(graph, x, w)
        grad = abele.transforms.autodiff(graph)
        gradients = ops.call(grad.graph, dy, inputs_dict=grad.inputs_dict(forward))
        return forward.outputs[0], *gradients

    return build


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_all_three_kinds(case, dtype):
    x, w = whole_numbers(*case[0], dtype=dtype), whole_numbers(*case[1], dtype=dtype)
    y, dy, dx, dw = by_hand(x, w, *case[2:])
    results = Compiled(with_gradients(*case[2:]), x, w, dy, threads=2).run()
    for actual, expected in zip(results, (y, dx, dw), strict=True):
        assert_same(actual, expected)


def test_a_nan_reaches_just_its_windows():
    x, w = np.ones((1, 8, 5, 5), np.float32), np.zeros((8, 8, 3, 3), np.float32)
    x[0, 3, 0, 1] = np.nan
    (y,) = Compiled(ops.conv, x, w).run()
    expected = np.zeros((1, 8, 3, 3), np.float32)
    expected[:, :, 0, :2] = np.nan
    assert_same(y, expected)
