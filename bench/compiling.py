"""How compile time and memory grow with the program. Each figure comes from a new process."""

import re
import sys
from collections.abc import Callable, Collection, Sequence
from operator import itemgetter
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

import abele
from abele import Tensor, ops, transforms
from engines import SUBJECT, interpreter, with_abele
from measure import memory_bytes
from processes import call_in_new_process
from tables import align
from workloads import WORKLOADS

_PYTHON = Path(sys.executable)
_LAYERS = 2, 24
_GROWTH = 10
_CHAIN_WIDTH = 64

Link = Callable[[Tensor, Tensor, float], Tensor]
_ELEMENTWISE: list[Link] = [
    lambda x, _w, number: x * number,
    lambda x, w, _number: x + w,
    lambda x, _w, _number: ops.tanh(x),
]
# Elementwise ops could all join one kernel, whereas matmuls and reductions make many.
CHAINS: dict[str, list[Link]] = {
    "elementwise": _ELEMENTWISE,
    "mixed": [*_ELEMENTWISE, lambda x, w, _number: x @ w, lambda x, *_: ops.softmax(x, axis=1)],
}


def _growth_row(name: str, small: Sequence[float], large: Sequence[float]) -> list[str]:
    before, after = median(small), median(large)
    return [name, f"{before:.4g}", f"{after:.4g}", f"{after / before:.2f}x" if before else "-"]


def compile_gpt(sizes: dict[str, int]) -> tuple[float, float]:
    """The seconds to build the program, and to make its session. Both also copy the weights."""
    workload = WORKLOADS["gpt"](**sizes)
    start = perf_counter()
    ir = with_abele.create_program(workload).ir
    built = perf_counter()
    abele.Session(ir)
    return built - start, perf_counter() - built


def shared_layers(sizes: dict[str, int], rounds: int) -> str:
    turns = [
        [call_in_new_process(_PYTHON, compile_gpt, sizes | {"layers": count}) for count in _LAYERS]
        for _ in range(rounds)
    ]
    rows = [["gpt, one graph for all blocks", *(f"{count} layers" for count in _LAYERS), "ratio"]]
    for figure, pick in (("compile and upload, s", itemgetter(1)), ("with building, s", sum)):
        few, many = ([pick(turn[which]) for turn in turns] for which in range(2))
        rows.append(_growth_row(figure, few, many))
    return align(rows)


def _peak_megabytes() -> float:
    # Not getrusage, whose peak starts at that of the parent process.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def compile_chain(kind: str, length: int) -> tuple[float, float]:
    """The seconds from building a chain and its gradient to a session, and the megabytes added."""
    links = CHAINS[kind]

    def chain(x: Tensor, w: Tensor) -> Tensor:
        for index in range(length):
            # No two constants are equal, so no two stretches of the chain are either.
            x = links[index % len(links)](x, w, 1 + (index + 1) / length)
        return ops.mean(x)

    peak, start = _peak_megabytes(), perf_counter()
    ir = abele.Ir()
    with ir.main_graph:
        weights = [abele.variable(np.eye(_CHAIN_WIDTH, dtype=np.float32)) for _ in range(2)]
        graph = ir.create_graph(chain, *weights)
        gradient = transforms.autodiff(graph)
        forward = ops.call_with_info(graph, *weights)
        grads = ops.call(gradient.graph, 1.0, inputs_dict=gradient.inputs_dict(forward))
        for weight, grad in zip(weights, grads, strict=True):
            ops.scaled_add_(weight, grad, b=-1e-3)
    abele.Session(ir)
    return perf_counter() - start, _peak_megabytes() - peak


def chains(length: int, rounds: int) -> str:
    lengths = length, _GROWTH * length
    rows = [["a chain and its gradient", *(f"{count} ops" for count in lengths), "ratio"]]
    for kind in CHAINS:
        turns = [
            [call_in_new_process(_PYTHON, compile_chain, kind, count) for count in lengths]
            for _ in range(rounds)
        ]
        for index, figure in enumerate(("compile, s", "added peak memory, MB")):
            short, long = ([turn[which][index] for turn in turns] for which in range(2))
            rows.append(_growth_row(f"{kind}: {figure}", short, long))
    return align(rows)


def memory(sizes: dict[str, int], engines: Collection[str], peers: Path) -> str:
    rows = [("gpt", "MB")]
    for engine, figure in {SUBJECT: "arena", "torch-eager": "peak of tensors"}.items():
        if engine in engines:
            size = call_in_new_process(
                interpreter(engine, peers), memory_bytes, engine, "gpt", sizes
            )
            rows.append((f"{engine}, {figure}", f"{size / 1e6:.1f}"))
    return align(rows)
