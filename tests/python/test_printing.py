"""The text that `print_tensor` writes."""

import numpy as np
import pytest

from abele import ops
from streaming import evaluate, f32

CASES = [
    (f32(1.5, -20, np.nan), {"digits": 4}, "[  1.50 -20.00    nan]"),
    (f32(1e-6, 2), {"digits": 3}, "[1.00e-06 2.00e+00]"),
    (f32(1e-6, 2), {"digits": 3, "float_format": "fixed"}, "[0.00 2.00]"),
    (f32(120), {"digits": 2, "float_format": "scientific"}, "[1.2e+02]"),
    (f32(0.5, 100), {"float_format": "none"}, "[0.5 100]"),
    (f32(0.1, -np.inf), {"digits": 0}, "[0.1 -inf]"),
    (np.float16([0.25]), {"digits": 3}, "[0.25]"),
    (np.array([True, False]), {}, "[ true false]"),
    (np.uint32(4_000_000_000), {}, "[4000000000]"),
    (np.zeros((2, 0), np.int8), {}, "[]"),
    (np.int8([[1, -2], [3, 4]]), {}, "[\n [ 1 -2]\n [ 3  4]\n]"),
    (
        np.int32([[1, 2], [3, 4]]),
        {"separator": ",", "open_bracket": "(", "close_bracket": ")"},
        "(\n (1,2),\n (3,4)\n)",
    ),
    (
        np.arange(9, dtype=np.int32).reshape(3, 3),
        {"summarise_threshold": 8, "edge_items": 1},
        "[\n [0 ... 2]\n ...\n [6 ... 8]\n]",
    ),
    (np.arange(7, dtype=np.int32), {"max_line_width": 10}, "[0 1 2\n 3 4 5 6]"),
]


@pytest.mark.parametrize(("array", "style", "text"), CASES)
def test_formats(device, capfd, array, style, text):
    evaluate(device, lambda t: ops.print_tensor(t, "t", **style), array)
    assert capfd.readouterr() == ("", f"t: {text}\n")
