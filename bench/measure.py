"""Times one engine on one workload. compare.py starts a fresh process of this for each."""

import json
import sys
from dataclasses import asdict, dataclass
from importlib import import_module
from itertools import cycle
from pathlib import Path
from statistics import median
from time import perf_counter

from engines import ENGINES
from workloads import WORKLOADS, Arrays, Step

_WARM_UP_SHARE = 0.25
_LEAST_STEPS = 5


@dataclass(frozen=True)
class Request:
    engine: str
    workload: str
    sizes: dict[str, int]
    seconds: float


@dataclass(frozen=True)
class Measurement:
    version: str
    losses: list[float]
    first_step_seconds: float
    step_seconds: float


def _time_steps(step: Step, batches: list[Arrays], seconds: float) -> list[float]:
    durations: list[float] = []
    deadline = perf_counter() + seconds
    for batch in cycle(batches):
        start = perf_counter()
        if start > deadline and len(durations) >= _LEAST_STEPS:
            break
        step(batch)
        durations.append(perf_counter() - start)
    return durations


def median_step_seconds(step: Step, batches: list[Arrays], seconds: float) -> float:
    _time_steps(step, batches, seconds * _WARM_UP_SHARE)
    return median(_time_steps(step, batches, seconds))


def measure(request: Request) -> Measurement:
    engine = ENGINES[request.engine]
    module = import_module(engine.module)
    workload = WORKLOADS[request.workload](**request.sizes)
    first, *others = workload.first_batches()

    start = perf_counter()
    step = getattr(module, engine.builder)(workload)
    losses = [step(first)]
    first_step_seconds = perf_counter() - start
    if engine.check:
        getattr(module, engine.check)()
    losses += map(step, others)

    step_seconds = median_step_seconds(step, workload.batches, request.seconds)
    return Measurement(module.VERSION, losses, first_step_seconds, step_seconds)


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(asdict(measure(Request(**json.loads(sys.argv[1]))))))
