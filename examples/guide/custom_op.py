"""Adds an op and its gradient, with the kernel of decayed_sum.c built as a shared library."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import abele
from abele import Tensor, ops

with TemporaryDirectory() as folder:
    source, library = Path(__file__).with_name("decayed_sum.c"), Path(folder, "decayed_sum.so")
    flags = ["-O2", "-shared", "-fPIC", "-I", abele.get_include()]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    abele.load_kernels(library)


def run_kernel(x: Tensor, decay: float, *, reverse: bool) -> Tensor:
    return ops.custom_call("decayed_sum", [x], [x.spec], {"decay": decay, "reverse": reverse})[0]


def smooth(x: Tensor, decay: float) -> Tensor:
    # The op is linear, and its transpose is the same sum from the other end.
    y: Tensor = abele.custom_gradient(
        lambda t: run_kernel(t, decay, reverse=False),
        lambda gradient, _y, _x: run_kernel(gradient, decay, reverse=True),
    )(x)
    return y


step = abele.jit(abele.value_and_grad(lambda x: ops.sum(smooth(x, 0.5))))
loss, d_x = step(np.array([1, 2, 3, 4], np.float32))
print("loss =", loss)
print("d_x =", d_x)
assert loss == 1 + 2.5 + 4.25 + 6.125
assert d_x.tolist() == [1.875, 1.75, 1.5, 1]
