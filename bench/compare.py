"""Times training steps in Abele, PyTorch and JAX, from the same weights and on the same data.

In each round every engine runs in turn, in a new process with empty caches. The tables give medians
over the rounds. It is an error if the engines' first three losses differ by more than 1e-4.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from engines import ENGINES, SUBJECT
from measure import Measurement, Request
from workloads import WORKLOADS

LOSS_TOLERANCE = 1e-4

Rounds = dict[str, list[Measurement]]
"""The measurements of one workload, by engine."""


class BenchmarkError(Exception):
    pass


def measure_in_new_process(request: Request, peers: Path) -> Measurement:
    python = sys.executable if request.engine == SUBJECT else peers / "bin" / "python"
    with TemporaryDirectory(prefix="abele-bench-") as scratch:
        environment = os.environ | {"TMPDIR": scratch, "TORCHINDUCTOR_CACHE_DIR": scratch}
        for cache in ("ABELE_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"):
            environment.pop(cache, None)

        script = Path(__file__).with_name("measure.py")
        result = Path(scratch, "result.json")
        command = [str(python), str(script), json.dumps(asdict(request)), str(result)]
        if subprocess.run(command, env=environment, stdout=sys.stderr, check=False).returncode:
            raise BenchmarkError(f"{request.engine} failed on {request.workload}")
        return Measurement(**json.loads(result.read_text()))


def require_agreement(workload: str, rounds: Rounds) -> None:
    runs = [(engine, run.losses) for engine, history in rounds.items() for run in history]
    for (one, losses), (other, other_losses) in combinations(runs, 2):
        pairs = zip(losses, other_losses, strict=True)
        if not all(math.isclose(a, b, rel_tol=LOSS_TOLERANCE) for a, b in pairs):
            raise BenchmarkError(
                f"the losses of {workload} differ: {one} {losses}, {other} {other_losses}"
            )


def format_table(title: str, rounds: Rounds) -> str:
    """A row for each engine. Speed is the fastest peer's time over its own, so more is better."""
    steps = {engine: [1e3 * run.step_seconds for run in runs] for engine, runs in rounds.items()}
    peers = [median(times) for engine, times in steps.items() if engine != SUBJECT]
    rows = [(title, "step, ms", "range of rounds", "speed vs fastest peer", "first step, s")]
    for engine, runs in rounds.items():
        times = steps[engine]
        rows.append(
            (
                f"{engine} {runs[0].version}",
                f"{median(times):.4g}",
                f"{min(times):.4g} to {max(times):.4g}",
                f"{min(peers) / median(times):.2f}x" if peers else "-",
                f"{median(run.first_step_seconds for run in runs):.3f}",
            )
        )
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "   ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    )


def sizes_in(flags: argparse.Namespace) -> dict[str, int]:
    return {name: size for name in ("batch", "width") if (size := getattr(flags, name))}


def compare_replicas(name: str, flags: argparse.Namespace) -> str:
    # Not at the top, since flags are checked before Abele is built.
    import scaling  # noqa: PLC0415

    workload = WORKLOADS[name](**sizes_in(flags))
    lines = (
        scaling.report(workload, case, flags.rounds, flags.seconds) for case in scaling.cases()
    )
    return "\n".join([name, *lines])


def compare(workload: str, flags: argparse.Namespace) -> str:
    sizes = sizes_in(flags)
    rounds: Rounds = {engine: [] for engine in flags.engines}
    for number in range(1, flags.rounds + 1):
        for engine, runs in rounds.items():
            request = Request(engine, workload, sizes, flags.seconds)
            runs.append(measure_in_new_process(request, flags.peers))
            step = f"{1e3 * runs[-1].step_seconds:.4g} ms"
            print(f"{workload}, round {number} of {flags.rounds}: {engine} {step}", file=sys.stderr)
            require_agreement(workload, rounds)
    title = ", ".join([workload, *(f"{name} {size}" for name, size in sizes.items())])
    return format_table(title, rounds)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not positive and finite")
    return float(text)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="default: all")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--rounds", type=count, default=3, help="processes for each engine; default: %(default)s")
    add("--seconds", type=duration, default=2, help="timed in each process; default: %(default)s")
    add("--batch", type=count, help="another batch size, such as 5")
    add("--width", type=count, help="another hidden width, such as 770")
    add("--replicas", action="store_true", help="set replicas against one, not against the peers")
    add("--peers", type=Path, default=Path(sys.prefix), help="the environment of PyTorch and JAX")
    add("--check-flags", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    flags = parse_flags()
    if flags.check_flags:
        return
    print(f"{len(os.sched_getaffinity(0))} cores, {flags.rounds} rounds", flush=True)
    report = compare_replicas if flags.replicas else compare
    for workload in flags.workloads:
        print(f"\n{report(workload, flags)}\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
