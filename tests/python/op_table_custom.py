"""Cases for `custom_call`. `test_custom_call.py` has the rest."""

import numpy as np

import abele
from numpy_kernels import NumpyOp
from op_table import ALL, SHAPES, add, sample

FLIP = NumpyOp(np.flip)


def flipped(x, derivatives=2):
    if derivatives == 0:
        return FLIP(x)
    return abele.custom_gradient(FLIP, lambda gradient, *_: flipped(gradient, derivatives - 1))(x)


for shape in SHAPES:
    add("custom_call", flipped, np.flip, [sample(shape)])
for dtype in ALL:
    add("custom_call", flipped, np.flip, [sample((3, 9), dtype)])
