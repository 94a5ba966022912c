"""Abele shares a process with PyTorch and JAX, which bring their own LLVM, Protobuf and OpenMP."""

import subprocess
import sys

import pytest

# Each is large enough to use threads, and Abele's convolution loads oneDNN.
STEPS = {
    "abele": "y = abele.jit(lambda x, w: abele.ops.conv(x @ x, w))(x, w)",
    "torch": "t = torch.tensor(x); y = torch.conv2d(t @ t, torch.tensor(w))",
    "jax": "y = jax.jit(lambda x, w: jax.lax.conv(x @ x, w, (1, 1), 'VALID'))(x, w)",
}
START = """
import numpy as np
x, w = np.ones((1, 4, 256, 256), np.float32), np.ones((8, 4, 3, 3), np.float32)
"""
CHECK = "assert (np.asarray(y) == 256 * 4 * 3 * 3).all()"


@pytest.mark.parametrize("order", ["abele torch jax", "torch jax abele", "jax abele torch"])
def test_each_runs_before_and_after_the_others(order):
    lines = [f"import {name}\n{STEPS[name]}\n{CHECK}" for name in 2 * order.split()]
    command = [sys.executable, "-c", "\n".join([START, *lines])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
