"""Measures one engine on one workload. Each measurement is meant for a process of its own."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from itertools import cycle
from statistics import median
from time import perf_counter
from typing import Any

from engines import ENGINES
from workloads import WORKLOADS, T

_WARM_UP_SHARE = 0.25
_LEAST_STEPS = 5


@dataclass(frozen=True)
class Measurement:
    version: str
    losses: list[float]
    first_step_seconds: float
    step_seconds: float


def _time_steps(step: Callable[[T], object], batches: Sequence[T], seconds: float) -> list[float]:
    durations: list[float] = []
    deadline = perf_counter() + seconds
    for batch in cycle(batches):
        start = perf_counter()
        if start > deadline and len(durations) >= _LEAST_STEPS:
            break
        step(batch)
        durations.append(perf_counter() - start)
    return durations


def median_step_seconds(step: Callable[[T], object], batches: Sequence[T], seconds: float) -> float:
    _time_steps(step, batches, seconds * _WARM_UP_SHARE)
    return median(_time_steps(step, batches, seconds))


def measure(engine: str, workload: str, sizes: dict[str, int], seconds: float) -> dict[str, Any]:
    """The fields of a Measurement."""
    module_name, builder, check = ENGINES[engine]
    module = import_module(module_name)
    work = WORKLOADS[workload](**sizes)
    first, *others = work.first_batches()

    start = perf_counter()
    step = getattr(module, builder)(work)
    losses = [step(first)]
    first_step_seconds = perf_counter() - start
    if check:
        getattr(module, check)()
    losses += map(step, others)

    step_seconds = median_step_seconds(step, work.batches, seconds)
    return asdict(Measurement(module.VERSION, losses, first_step_seconds, step_seconds))


def memory_bytes(engine: str, workload: str, sizes: dict[str, int]) -> int:
    return int(import_module(ENGINES[engine].module).memory_bytes(WORKLOADS[workload](**sizes)))
