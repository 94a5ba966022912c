"""Compiles a function of tensors, for tests that look at the result and at how it was made."""

import platform
from pathlib import Path

import numpy as np

import abele
from streaming import as_tuple, load, store

# Each level has its own vector width or arithmetic, and any x86 machine runs the first.
TARGETS = ["x86-64", "host"] if platform.machine() == "x86_64" else ["host"]
if "avx512f" in Path("/proc/cpuinfo").read_text():
    TARGETS.append("x86-64-v3")


class Compiled:
    def __init__(self, fn, *arrays, **options):
        ir = abele.Ir()
        self.inputs = {}
        with ir.main_graph:
            results = fn(*[load(array, self.inputs) for array in arrays])
            self.streams = [store(result) for result in as_tuple(results)]
        self.session = abele.Session(ir, **options)
        self.stats = self.session.stats()

    def run(self):
        outputs = self.session.run(self.inputs)
        return [outputs[stream] for stream in self.streams]


def whole_numbers(*shape, dtype=np.float32, seed=0):
    """Small enough that sums of their products are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)
