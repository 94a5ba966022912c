"""The compiler against the reference interpreter. ABELE_TEST_PROGRAMS sets how many."""

import os

import numpy as np
import pytest

from compiler.random_programs import run_on_both_devices

PROGRAMS = int(os.environ.get("ABELE_TEST_PROGRAMS", "200"))


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_compiled_equals_interpreted(seed):
    for compiled, interpreted in zip(*run_on_both_devices(seed), strict=True):
        if compiled.dtype.kind == "i":
            np.testing.assert_array_equal(compiled, interpreted)
        else:
            # Only a gradient that three or more ties share is inexact.
            scale = np.abs(interpreted).max()
            np.testing.assert_allclose(compiled, interpreted, rtol=0, atol=1e-10 * max(1, scale))
