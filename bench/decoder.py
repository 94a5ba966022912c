"""Sets examples/llm against Transformers with PEFT, and against llama.cpp, on a real model."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from decoder_trial import BATCH, LENGTH, LLM, NEW_TOKENS, PROMPT, measure
from gguf_file import write_gguf
from processes import CORES, BenchmarkError, call_in_new_process, with_caches_in
from tables import Trials, against, spread

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LOSS_TOLERANCE = 1e-3


def reports(rounds: int, peers: Path, llama_bench: Path | None) -> Iterator[str]:
    pythons = {"abele": Path(sys.executable), "transformers": peers / "bin/python"}

    def take_turns(trials: Trials, task: str, dtype: str) -> None:
        for engine, python in pythons.items():
            found = call_in_new_process(python, measure, engine, task, MODEL, dtype)
            trials.setdefault(engine, []).append(found)
        require_agreement(task, dtype, *(trials[engine][-1]["check"] for engine in pythons))

    # In bfloat16, PyTorch's step takes over a minute on a CPU that lacks such instructions.
    steps: Trials = {}
    for _ in range(rounds):
        take_turns(steps, "step", "float32")
    yield against("transformers", f"LoRA step of {BATCH} x {LENGTH} tokens, float32", steps)

    for dtype in ("float32", "bfloat16"):
        tokens: Trials = {}
        with TemporaryDirectory(prefix="abele-bench-") as scratch:
            gguf = str(Path(scratch, "model.gguf"))
            if llama_bench:
                call_in_new_process(pythons["transformers"], write_gguf, MODEL, dtype, gguf)
            for _ in range(rounds):
                take_turns(tokens, "decode", dtype)
                if llama_bench:
                    tokens.setdefault("llama.cpp", []).append(_llama_cpp(llama_bench, gguf))
        yield against("transformers", f"one of {NEW_TOKENS} tokens, {dtype}", tokens)
        seconds = [_first_token(dtype) for _ in range(rounds)]
        yield f"first token, {dtype}, with empty caches: {spread(seconds)} s"


def require_agreement(task: str, dtype: str, ours: list[float], theirs: list[float]) -> None:
    if task == "step":
        agree = np.allclose(ours, theirs, rtol=_LOSS_TOLERANCE, atol=0)
    else:
        # In 16 bits, rounding may tip a choice of token, and all later ones with it.
        agree = ours == theirs if dtype == "float32" else len(ours) == len(theirs)
    if not agree:
        raise BenchmarkError(f"the results of {task} differ: abele {ours}, transformers {theirs}")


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
