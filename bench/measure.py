"""Measures one engine on one workload. Each measurement is meant for a process of its own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from itertools import cycle
from statistics import median
from time import perf_counter
from typing import Any

from engines import ENGINES
from workloads import WORKLOADS, Step, T

LOSS_TOLERANCE = 1e-4

_WARM_UP_SHARE = 0.25
_LEAST_STEPS = 5


@dataclass(frozen=True)
class Measurement:
    version: str
    losses: list[float]
    first_step_seconds: float
    step_seconds: float


def timed(action: Callable[[], T]) -> tuple[float, T]:
    """The seconds that it takes, and its result."""
    start = perf_counter()
    result = action()
    return perf_counter() - start, result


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


class Trial:
    """Making one imports the engine and draws the data, neither of which is timed."""

    def __init__(self, engine: str, workload: str, sizes: dict[str, int], device: str) -> None:
        self._engine, self._device = ENGINES[engine], device
        self._module = import_module(self._engine.module)
        self._module.start(device)
        self._work = WORKLOADS[workload](**sizes)
        self.version: str = self._module.VERSION

    def first_steps(self) -> tuple[list[float], float]:
        """Builds the model. Gives three losses, and the seconds until the first of them."""
        first, *others = self._work.first_batches()
        start = perf_counter()
        self._step: Step = getattr(self._module, self._engine.builder)(self._work, self._device)
        loss = self._step(first)
        seconds = perf_counter() - start
        if self._engine.check:
            getattr(self._module, self._engine.check)(self._device)
        return [loss, *map(self._step, others)], seconds

    def step_seconds(self, seconds: float) -> float:
        return median_step_seconds(self._step, self._work.batches, seconds)


def losses_agree(losses: Sequence[float], others: Sequence[float]) -> bool:
    pairs = zip(losses, others, strict=True)
    return all(math.isclose(a, b, rel_tol=LOSS_TOLERANCE) for a, b in pairs)


def measure(
    engine: str, workload: str, sizes: dict[str, int], device: str, seconds: float
) -> dict[str, Any]:
    """The fields of a Measurement."""
    trial = Trial(engine, workload, sizes, device)
    return asdict(Measurement(trial.version, *trial.first_steps(), trial.step_seconds(seconds)))


def memory_bytes(engine: str, workload: str, sizes: dict[str, int]) -> int:
    return int(import_module(ENGINES[engine].module).memory_bytes(WORKLOADS[workload](**sizes)))
