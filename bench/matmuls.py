"""Single matmuls in Abele, beside oneDNN and the machine's ceilings."""

from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

import abele
from abele import Tensor, ops
from abele.ops import var_updates
from measure import median_step_seconds
from processes import CORES
from reference import Matmul, Reference
from tables import align

SWEEP = [
    # Square.
    *(Matmul(size, size, size) for size in (64, 128, 256, 512, 1024, 2048)),
    # Skinny.
    Matmul(1, 1024, 1024),
    Matmul(8, 1024, 1024),
    Matmul(32, 1024, 4096),
    Matmul(4096, 1024, 8),
    Matmul(1024, 16, 1024),
    Matmul(64, 16384, 64),
    Matmul(1024, 256, 1024),
    # Transposed, as in the gradients of weights and of inputs.
    Matmul(256, 1024, 1024, lhs_transposed=True),
    Matmul(1024, 256, 1024, lhs_transposed=True),
    Matmul(1024, 1024, 256, rhs_transposed=True),
    Matmul(8, 1024, 1024, rhs_transposed=True),
    Matmul(512, 512, 512, lhs_transposed=True, rhs_transposed=True),
    # Batched.
    Matmul(128, 128, 64, batch=32),
    Matmul(128, 64, 128, batch=32, rhs_transposed=True),
    Matmul(16, 16, 16, batch=512),
    Matmul(512, 512, 512, batch=4),
    # Odd.
    Matmul(5, 770, 770),
    Matmul(127, 255, 129),
    Matmul(770, 333, 1001, lhs_transposed=True),
    Matmul(1023, 1025, 1021),
]
ONE_ROW = Matmul(1, 4096, 6144)
"""Its right operand is 100 MB in float32."""


def operands(matmul: Matmul) -> list[NDArray[Any]]:
    """As they are stored."""
    m, k, n = matmul.m, matmul.k, matmul.n
    batch = (matmul.batch,) if matmul.batch > 1 else ()
    shapes = (
        (k, m) if matmul.lhs_transposed else (m, k),
        (n, k) if matmul.rhs_transposed else (k, n),
    )
    random = np.random.default_rng(0)
    return [random.standard_normal((*batch, *shape), np.float32) for shape in shapes]


def _swap_last_axes(t: Tensor) -> Tensor:
    *batch, rows, columns = range(t.rank)
    return ops.transpose(t, (*batch, columns, rows))


def compile_matmul(
    matmul: Matmul, weight_type: abele.dtype = abele.float32
) -> tuple[abele.Session, Tensor]:
    """A session and its result. That and the operands are variables, so the host copies nothing."""
    left, right = operands(matmul)
    ir = abele.Ir()
    with ir.main_graph:
        lhs: Tensor = abele.variable(left)
        rhs: Tensor = abele.variable(right, weight_type)
        if weight_type != abele.float32:
            rhs = ops.cast(rhs, abele.float32)
        if matmul.lhs_transposed:
            lhs = _swap_last_axes(lhs)
        if matmul.rhs_transposed:
            rhs = _swap_last_axes(rhs)
        product = lhs @ rhs
        result = abele.variable(np.zeros(product.shape, np.float32))
        var_updates.copy_var_update_(result, product)
    return abele.Session(ir, threads=CORES), result


def _abele_seconds(session: abele.Session, seconds: float) -> float:
    return median_step_seconds(abele.Step.run, [session.bind()], seconds)


def _sweep_row(
    matmul: Matmul, reference: Reference | None, rounds: int, seconds: float
) -> list[str]:
    session, _ = compile_matmul(matmul)
    ours, theirs = [], []
    # The two take turns, so that a change in the machine's speed meets both.
    for _round in range(rounds):
        ours.append(_abele_seconds(session, seconds))
        if reference:
            theirs.append(reference.onednn_seconds(matmul, seconds))
    row = [str(matmul), f"{matmul.flops / median(ours) / 1e9:.1f}"]
    if not reference:
        return [*row, "-", "-", "-"]
    fastest = min(zip(*theirs, strict=True), key=median)
    ratio = median(other / own for own, other in zip(ours, fastest, strict=True))
    # The ceiling is the best that was seen, so it is set against the best round.
    share = matmul.flops / min(ours) / reference.flops_per_second
    return [*row, f"{matmul.flops / median(fastest) / 1e9:.1f}", f"{ratio:.2f}x", f"{share:.0%}"]


def sweep(
    matmuls: Sequence[Matmul], reference: Reference | None, rounds: int, seconds: float
) -> str:
    heading = ["float32", "abele, GFLOP/s", "oneDNN", "speed vs oneDNN", "best, of FMA ceiling"]
    return align([heading, *(_sweep_row(each, reference, rounds, seconds) for each in matmuls)])


def one_row(matmul: Matmul, reference: Reference | None, rounds: int, seconds: float) -> str:
    """How fast the weights are read, in each type. The sums are in float32 either way."""
    types = abele.float32, abele.bfloat16
    sessions = [compile_matmul(matmul, weight_type)[0] for weight_type in types]
    turns, ceilings = [], []
    for _round in range(rounds):
        turns.append([_abele_seconds(session, seconds) for session in sessions])
        # Whatever else uses the memory changes its bandwidth from minute to minute.
        if reference:
            ceilings.append(reference.bytes_per_second_now())
    times = [median(column) for column in zip(*turns, strict=True)]

    rows = [(str(matmul), "MB", "ms", "GB/s", "of read ceiling", "speed vs float32")]
    for weight_type, time in zip(types, times, strict=True):
        stored = np.dtype(weight_type.as_numpy())
        size = matmul.k * matmul.n * stored.itemsize
        rows.append(
            (
                f"{stored} weights",
                f"{size / 1e6:.0f}",
                f"{1e3 * time:.4g}",
                f"{size / time / 1e9:.1f}",
                f"{size / time / median(ceilings):.0%}" if ceilings else "-",
                f"{times[0] / time:.2f}x",
            )
        )
    return align(rows)
