"""Sets examples/llm against Transformers with PEFT, and against llama.cpp, on a real model."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from decoder_trial import BATCH, LENGTH, LLM, NEW_TOKENS, PROMPT, measure
from gguf_file import write_gguf
from processes import CORES, BenchmarkError, call_in_new_process, with_caches_in
from tables import align, spread

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DTYPES = ("float32", "bfloat16")
_LOSS_TOLERANCES = {"float32": 1e-3, "bfloat16": 2e-2}

Trials = dict[str, list[dict[str, Any]]]
"""What each round has measured, by engine."""


def reports(
    dtypes: Sequence[str], rounds: int, peers: Path, llama_bench: Path | None
) -> Iterator[str]:
    pythons = {"abele": Path(sys.executable), "transformers": peers / "bin/python"}
    for dtype in dtypes:
        steps: Trials = {engine: [] for engine in pythons}
        tokens: Trials = {engine: [] for engine in pythons}
        with TemporaryDirectory(prefix="abele-bench-") as scratch:
            gguf = str(Path(scratch, "model.gguf"))
            if llama_bench:
                call_in_new_process(pythons["transformers"], write_gguf, MODEL, dtype, gguf)
            for _ in range(rounds):
                for task, trials in (("step", steps), ("decode", tokens)):
                    for engine, python in pythons.items():
                        arguments = engine, task, MODEL, dtype
                        trials[engine].append(call_in_new_process(python, measure, *arguments))
                require_agreement(steps, tokens, dtype)
                if llama_bench:
                    tokens.setdefault("llama.cpp", []).append(_llama_cpp(llama_bench, gguf))
        yield _table(f"LoRA step of {BATCH} x {LENGTH} tokens, {dtype}", steps)
        yield _table(f"one of {NEW_TOKENS} tokens, {dtype}", tokens)
        seconds = [_first_token(dtype) for _ in range(rounds)]
        yield f"first token, {dtype}, with empty caches: {spread(seconds)} s"


def require_agreement(steps: Trials, tokens: Trials, dtype: str) -> None:
    """In 16 bits, rounding may tip a choice of token, and all later ones with it."""
    ours, theirs = (steps[engine][-1]["check"] for engine in ("abele", "transformers"))
    if not np.allclose(ours, theirs, rtol=_LOSS_TOLERANCES[dtype], atol=0):
        raise BenchmarkError(f"the losses differ: abele {ours}, transformers {theirs}")
    ours, theirs = (tokens[engine][-1]["check"] for engine in ("abele", "transformers"))
    if len(ours) != len(theirs) or (dtype == "float32" and ours != theirs):
        raise BenchmarkError(f"the tokens differ: abele {ours}, transformers {theirs}")


def _table(title: str, trials: Trials) -> str:
    rows = [(title, "ms", "speed vs transformers", "peak memory, MB")]
    for engine, runs in trials.items():
        pairs = zip(runs, trials["transformers"], strict=True)
        rows.append(
            (
                engine,
                spread([1e3 * run["seconds"] for run in runs]),
                spread([theirs["seconds"] / run["seconds"] for run, theirs in pairs]),
                f"{median(run['megabytes'] for run in runs):.0f}"
                if "megabytes" in runs[0]
                else "-",
            )
        )
    return align(rows)


def _output_of(command: Sequence[object], environment: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(words)} failed: {done.stderr}")
    return done.stdout


def _llama_cpp(program: Path, gguf: str) -> dict[str, Any]:
    flags = {"model": gguf, "threads": CORES, "n-prompt": 0, "n-gen": NEW_TOKENS}
    flags |= {"n-depth": len(PROMPT), "repetitions": 1, "output": "json"}
    words = [word for name, value in flags.items() for word in (f"--{name}", value)]
    return {"seconds": 1 / json.loads(_output_of([program, *words]))[0]["avg_ts"]}


def _first_token(dtype: str) -> float:
    """The whole command, from starting Python to its exit. The model has been fetched."""
    command = [sys.executable, LLM / "main.py", "predict", "--model", MODEL, "--dtype", dtype]
    with TemporaryDirectory(prefix="abele-bench-") as scratch:
        start = perf_counter()
        flags = ["--prompt", "The capital of France is", "--max-new-tokens", 1]
        _output_of([*command, *flags], with_caches_in(scratch, os.environ))
        return perf_counter() - start
