"""Sets the training step of examples/clip against OpenCLIP's."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measure import timed
from processes import BenchmarkError, call_in_new_process, peak_megabytes
from tables import Trials, against, spread

MODELS = ("ViT-B-32", "RN50")
BATCH, STEPS, RATE = 8, 6, 1e-5
_LOSS_TOLERANCE = 1e-3

Batch = tuple[NDArray[Any], NDArray[Any]]
Step = Callable[[], float]

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/clip"))


def reports(rounds: int, peers: Path) -> Iterator[str]:
    pythons = {"abele": Path(sys.executable), "open_clip": peers / "bin/python"}
    for model in MODELS:
        trials: Trials = {engine: [] for engine in pythons}
        with TemporaryDirectory(prefix="abele-bench-") as scratch:
            weights = str(Path(scratch, "weights.safetensors"))
            call_in_new_process(pythons["abele"], write_weights, model, weights)
            for _ in range(rounds):
                for engine, runs in trials.items():
                    runs.append(call_in_new_process(pythons[engine], trial, engine, model, weights))
                ours, theirs = (runs[-1]["losses"] for runs in trials.values())
                if not np.allclose(ours, theirs, rtol=_LOSS_TOLERANCE, atol=0):
                    raise BenchmarkError(f"the losses of {model} differ: {ours} and {theirs}")
        firsts = (f"{name} {spread([r['first'] for r in runs])}" for name, runs in trials.items())
        table = against("open_clip", f"{model}, a step of {BATCH} pairs", trials)
        yield f"{table}\nseconds from building the model to its first loss: {', '.join(firsts)}"


def write_weights(model: str, path: str) -> None:
    from clip.programs import new_model  # noqa: PLC0415

    new_model(_options(model)).save(path)


def trial(engine: str, model: str, weights: str) -> dict[str, Any]:
    draw = np.random.default_rng(0)
    batches = [
        (draw.integers(256, size=(BATCH, 224, 224, 3), dtype=np.uint8), _texts(draw))
        for _ in range(STEPS)
    ]
    build = _abele() if engine == "abele" else _open_clip()
    building, steps = timed(partial(build, _options(model), weights, batches))
    seconds, losses = zip(*map(timed, steps), strict=True)
    return {
        "seconds": median(seconds[2:]),
        "first": building + seconds[0],
        "losses": losses,
        "megabytes": peak_megabytes(),
    }


def _options(model: str) -> Any:
    from clip.options import parse  # noqa: PLC0415

    flags = f"--train-data none --batch-size {BATCH} --lr {RATE} --warmup 0 --lr-scheduler const"
    return parse(["--model", model, *flags.split()])


def _texts(draw: np.random.Generator) -> NDArray[Any]:
    tokens = draw.integers(1, 49406, (BATCH, 77), np.int32)
    tokens[:, 0], tokens[:, -1] = 49406, 49407
    return tokens


_Build = Callable[[Any, str, list[Batch]], list[Step]]


def _abele() -> _Build:
    import abele  # noqa: PLC0415
    from clip import programs  # noqa: PLC0415

    def build(options: Any, weights: str, batches: list[Batch]) -> list[Step]:
        model = programs.new_model(options)
        model.load(weights)
        session = abele.Session(programs.build(model, options, programs.Course(STEPS))).by_name()

        def step(images: NDArray[Any], tokens: NDArray[Any]) -> float:
            return float(session.run({"images": images, "tokens": tokens})["loss"])

        return [partial(step, *batch) for batch in batches]

    return build


def _open_clip() -> _Build:
    import open_clip  # noqa: PLC0415
    import torch  # noqa: PLC0415

    torch.set_flush_denormal(True)

    def build(options: Any, weights: str, batches: list[Batch]) -> list[Step]:
        model = open_clip.create_model(options.model, weights).to(memory_format=torch.channels_last)
        # In these models, the names that get no decay are just those of rank 0 and 1.
        groups = [
            {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": d}
            for decays, d in ((True, options.wd), (False, 0))
        ]
        betas, contrast = (options.beta1, options.beta2), open_clip.ClipLoss()
        optimizer = torch.optim.AdamW(groups, options.lr, betas, options.eps, fused=True)

        def step(images: Any, tokens: Any) -> float:
            optimizer.zero_grad()
            loss = contrast(*model(images, tokens))
            loss.backward()
            optimizer.step()
            model.logit_scale.data.clamp_(0, np.log(100))
            return float(loss.item())

        def pixels(images: NDArray[Any]) -> Any:
            """OpenCLIP's workers do this, so it is not timed."""
            scaled = (images / 255 - open_clip.OPENAI_DATASET_MEAN) / open_clip.OPENAI_DATASET_STD
            return torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2)

        model.train()
        return [partial(step, pixels(x), torch.tensor(tokens).long()) for x, tokens in batches]

    return build
