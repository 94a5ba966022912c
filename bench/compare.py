"""Times training steps in Abele, PyTorch and JAX, from the same weights and on the same data.

In each round every engine runs in turn, in a new process with empty caches. The tables give medians
over the rounds. It is an error if the engines' first three losses differ by more than 1e-4.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import median

import chart
import decoder
import towers
from engines import DEVICES, ENGINES, SUBJECT, engines_on, interpreter
from measure import Measurement, losses_agree, measure
from processes import CORES, BenchmarkError, call_in_new_process
from reference import Reference
from tables import align
from workloads import DATA_PARALLEL, GPU_FILLING, WORKLOADS, describe

Rounds = dict[str, list[Measurement]]
"""The measurements of one workload, by engine."""


def require_agreement(workload: str, rounds: Rounds) -> None:
    runs = [(engine, run.losses) for engine, history in rounds.items() for run in history]
    for (one, losses), (other, other_losses) in combinations(runs, 2):
        if not losses_agree(losses, other_losses):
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
    return align(rows)


def sizes_in(flags: argparse.Namespace) -> dict[str, int]:
    return {name: size for name in ("batch", "width") if (size := getattr(flags, name))}


def compare(workload: str, sizes: dict[str, int], flags: argparse.Namespace) -> Rounds:
    rounds: Rounds = {engine: [] for engine in flags.engines}
    for number in range(1, flags.rounds + 1):
        for engine, runs in rounds.items():
            python = interpreter(engine, flags.peers)
            arguments = engine, workload, sizes, flags.device, flags.seconds
            runs.append(Measurement(**call_in_new_process(python, measure, *arguments)))
            step = f"{1e3 * runs[-1].step_seconds:.4g} ms"
            print(f"{workload}, round {number} of {flags.rounds}: {engine} {step}", file=sys.stderr)
            require_agreement(workload, rounds)
    return rounds


def comparisons(flags: argparse.Namespace) -> Iterator[str]:
    milliseconds = {}
    for workload in flags.workloads or WORKLOADS:
        sizes = (GPU_FILLING[workload] if flags.filling else {}) | sizes_in(flags)
        rounds = compare(workload, sizes, flags)
        yield format_table(describe(workload, sizes), rounds)
        milliseconds[workload] = {
            engine: 1e3 * median(run.step_seconds for run in runs)
            for engine, runs in rounds.items()
        }
    if flags.chart:
        chart.draw(milliseconds, flags.chart)


def reports(flags: argparse.Namespace) -> Iterator[str]:
    # Not at the top, since flags are checked before Abele is built.
    import compiling  # noqa: PLC0415
    import matmuls  # noqa: PLC0415
    import scaling  # noqa: PLC0415
    import trainer  # noqa: PLC0415

    on_cpu = flags.device == "cpu"
    reference = Reference.measure(flags.reference) if flags.reference and on_cpu else None
    ceilings = f"; {reference.describe_ceilings()}" if reference else ""
    yield f"{'' if on_cpu else 'GPU 0 and '}{CORES} cores, {flags.rounds} rounds{ceilings}"

    sizes = sizes_in(flags)
    if flags.matmuls:
        seconds = flags.seconds / 10
        yield matmuls.sweep(matmuls.SWEEP, reference, flags.rounds, seconds)
        yield matmuls.one_row(matmuls.ONE_ROW, reference, flags.rounds, seconds)
    elif flags.compiling:
        yield compiling.shared_layers(sizes, flags.rounds)
        yield compiling.chains(flags.ops, flags.rounds)
        yield compiling.memory(sizes, flags.engines, flags.peers)
    elif flags.trainer:
        yield trainer.report(WORKLOADS["gpt"](**sizes), flags.rounds, device=flags.device)
    elif flags.llm:
        yield from decoder.reports(flags.rounds, flags.peers, flags.llama_bench)
    elif flags.clip:
        yield from towers.reports(flags.rounds, flags.peers)
    elif flags.replicas:
        for name in flags.workloads or DATA_PARALLEL:
            workload = WORKLOADS[name](**sizes)
            lines = (
                scaling.report(workload, case, flags.rounds, flags.seconds)
                for case in scaling.cases()
            )
            yield "\n".join([name, *lines])
    else:
        yield from comparisons(flags)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not positive and finite")
    return float(text)


def choose_engines(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> list[str]:
    available = engines_on(flags.device)
    for engine in flags.engines or []:
        if engine not in available:
            parser.error(f"{engine} does not run on {flags.device}")
    return list(dict.fromkeys(flags.engines or available))


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, help="default: all that apply")
    add("--engines", nargs="+", choices=ENGINES, help="default: all that apply")
    add("--device", choices=DEVICES, default="cpu", help="for all engines; default: %(default)s")
    add("--filling", action="store_true", help="use the sizes that fill a large GPU")
    add("--rounds", type=count, default=3, help="processes for each engine; default: %(default)s")
    add("--seconds", type=duration, default=2, help="timed in each process; default: %(default)s")
    add("--batch", type=count, help="another batch size, such as 5")
    add("--width", type=count, help="another hidden width, such as 770")
    add("--ops", type=count, default=200, help="in --compiling's short chain; default: %(default)s")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--chart", type=Path, help="also draw the comparison, in this SVG file")
    mode = partial(modes.add_argument, action="store_true")
    mode("--replicas", help="set replicas against one, not against the peers")
    mode("--trainer", help="set gpt with layers and the Trainer against gpt by hand")
    mode("--matmuls", help="set matmuls against oneDNN, each for a tenth of --seconds")
    mode("--compiling", help="show how compile time and memory grow with the program")
    mode("--llm", help="set examples/llm against Transformers and llama.cpp, on a real model")
    mode("--clip", help="set examples/clip against OpenCLIP")
    add("--llama-bench", type=Path, help="llama.cpp's program of that name, for --llm")
    add("--reference", type=Path, help="the program bench-reference, for ceilings and oneDNN")
    add("--peers", type=Path, default=Path(sys.prefix), help="the environment of PyTorch and JAX")
    add("--check-flags", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()

    for name in ("replicas", "matmuls", "compiling", "llm", "clip"):
        if getattr(flags, name) and (flags.device != "cpu" or flags.filling):
            parser.error(f"--{name} takes no GPU and no --filling")
    flags.engines = choose_engines(parser, flags)
    return flags


def main() -> None:
    flags = parse_flags()
    if flags.check_flags:
        return
    for report in reports(flags):
        print(f"{report}\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
