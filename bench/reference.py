"""Asks the program of reference.cpp what this machine can do without Abele."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from processes import CORES, BenchmarkError


class Matmul(NamedTuple):
    """`batch` products of (m, k) and (k, n). A transposed operand is stored the other way round."""

    m: int
    k: int
    n: int
    batch: int = 1
    lhs_transposed: bool = False
    rhs_transposed: bool = False

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.m * self.k * self.n

    def __str__(self) -> str:
        batch = f"{self.batch} of " if self.batch > 1 else ""
        lhs = f"({self.k}x{self.m}).T" if self.lhs_transposed else f"{self.m}x{self.k}"
        rhs = f"({self.n}x{self.k}).T" if self.rhs_transposed else f"{self.k}x{self.n}"
        return f"{batch}{lhs} @ {rhs}"


def _ask(program: Path, question: str, *numbers: float) -> list[float]:
    result = subprocess.run(
        [str(program), question, *map(str, numbers)],
        env=os.environ | {"OMP_NUM_THREADS": str(CORES)},
        stdout=subprocess.PIPE,
        check=False,
    )
    if result.returncode:
        raise BenchmarkError(f"{program.name} failed to measure {question}")
    return [float(line) for line in result.stdout.split()]


@dataclass(frozen=True)
class Reference:
    program: Path
    flops_per_second: float
    bytes_per_second: float

    @classmethod
    def measure(cls, program: Path) -> Self:
        return cls(program, _ask(program, "fma", CORES)[0], _ask(program, "read", CORES)[0])

    def describe_ceilings(self) -> str:
        return (
            f"ceilings: {self.flops_per_second / 1e9:.0f} GFLOP/s of FMA, "
            f"{self.bytes_per_second / 1e9:.1f} GB/s read from memory"
        )

    def bytes_per_second_now(self) -> float:
        return _ask(self.program, "read", CORES)[0]

    def onednn_seconds(self, matmul: Matmul, seconds: float) -> list[float]:
        """For sgemm, the matmul primitive, and that with weights packed beforehand."""
        return _ask(self.program, "onednn", seconds, *map(int, matmul))
