"""On CPUs that QEMU emulates, an export runs or is refused, and meets no illegal instruction."""

import numpy as np
import pytest

import abele
from abele import ops
from exports.programs import exported

X = np.random.default_rng(0).normal(size=(40, 40)).astype(np.float32)


def export_for(target, folder):
    ir = abele.Ir()
    with ir.main_graph:
        x = abele.variable(X)
        y = ops.floor(x) + ops.tanh(x @ x / 40) + ops.cast(ops.cast(x, abele.float16), x.dtype)
        ops.host_store(abele.d2h_stream(y.shape, y.dtype, "y"), y)
    return exported(abele.Session(ir, target=target, attach=False), folder)


def emulating(cpu):
    return ["qemu-x86_64", "-cpu", cpu]


@pytest.mark.parametrize(
    ("cpu", "target"),
    [
        ("qemu64", "x86-64"),
        ("Nehalem", "x86-64-v2"),
        ("Haswell", "x86-64-v3"),
        # These belong to the level, but are not checked, so the code must do without them.
        ("Haswell,-movbe,-abm", "x86-64-v3"),
    ],
)
def test_it_runs_on_the_least_cpu_of_its_level(abele_run, tmp_path, cpu, target):
    abele_run("run", export_for(target, tmp_path), "-o", "y=y.npy", under=emulating(cpu))
    expected = np.floor(X) + np.tanh(X.astype(float) @ X / 40) + X.astype(np.float16)
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("cpu", "target", "feature"),
    [
        ("qemu64", "x86-64-v2", "sse4.2"),
        ("Nehalem", "x86-64-v3", "avx2"),
        ("Haswell,-fma", "x86-64-v3", "fma"),
        # The CPU has AVX, but the system does not save its registers.
        ("Haswell,-xsave", "x86-64-v3", "avx"),
        ("Haswell", "x86-64-v4", "avx512f"),
    ],
)
def test_a_missing_feature_is_named(abele_run, tmp_path, cpu, target, feature):
    error = abele_run("run", export_for(target, tmp_path), under=emulating(cpu), status=1)
    _, _, lacking = error.partition(f"compiled for {target}, but this CPU lacks ")
    assert feature in lacking.partition(";")[0].split(", ")
