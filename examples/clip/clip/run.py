"""A whole run: starting or resuming, the epochs, and what follows each."""

import math
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import abele
import popdist
from clip import evaluation, programs
from clip.checkpoints import Checkpoint, Settings
from clip.data import Data, read_data
from clip.feeding import Feeder
from clip.model import Clip
from clip.options import Options, evaluates, trains
from clip.record import Record
from clip.tokenizer import Tokenizer
from clip.weights import load_pretrained, load_pretrained_text
from clip.workers import Workers

PROGRAM = "program.abele"


def run(options: Options) -> None:
    record, model, data = Record(options), programs.new_model(options), read_data(options)
    tokenizer = _tokenizer(model, options)
    per_step = options.batch_size * options.accum_freq * popdist.getNumTotalReplicas()
    steps = len(data.training) // per_step
    if trains(options) and not steps:
        raise ValueError(f"a step takes {per_step} samples, but there are {len(data.training)}")

    resumed, settings = record.checkpoint_to_resume(), _settings(model, tokenizer, options)
    checkpoint = Checkpoint(resumed, settings) if resumed else None
    done, taken = (checkpoint.epochs, checkpoint.steps) if checkpoint else (0, 0)
    origin = _load_weights(model, resumed, options)
    course = programs.Course(steps * options.epochs, steps * done - taken)
    ir = programs.build(model, options, course)
    session = abele.Session(ir, options.device, attach=not options.torchscript).by_name()
    if checkpoint and trains(options):
        checkpoint.restore(session)

    record.begin()
    record.log(f"Model: {options.model}, {_counts(model)}, {origin}")
    if options.torchscript:
        session = _through_a_file(session, record, options.device)
    # They hold a second copy of the weights.
    del model, ir
    with closing(Workers(options.workers)) as workers:
        loop = _Loop(options, data, Feeder(session, tokenizer, workers), record, steps, per_step)
        if not trains(options):
            loop.evaluate(done, is_last=True)
            return
        for epoch in range(done + 1, options.epochs + 1):
            loop.train(epoch - 1)
            is_last = epoch == options.epochs
            # Before the evaluation, so that a damaged image there costs no training.
            if is_last or _is_due(epoch, options.save_frequency):
                record.save(session, epoch, settings)
            loop.evaluate(epoch, is_last=is_last)
        if done >= options.epochs:
            record.log(f"All {options.epochs} epochs are done")
            loop.evaluate(done, is_last=True)


@dataclass(frozen=True)
class _Loop:
    options: Options
    data: Data
    feeder: Feeder
    record: Record
    steps: int
    per_step: int

    def train(self, epoch: int) -> None:
        logged_at, logged_step = perf_counter(), 0
        all_figures = self.feeder.train(self.data.training, (self.options.seed, epoch))
        for step, figures in enumerate(all_figures, 1):
            if (step - 1) % self.options.log_every_n_steps and step < self.steps:
                continue
            speed = (step - logged_step) * self.per_step / (perf_counter() - logged_at)
            shown = " ".join(f"{name}: {value:.6g}" for name, value in figures.items())
            progress = f"{step * self.per_step}/{self.steps * self.per_step}"
            self.record.log(f"Train Epoch: {epoch} [{progress}] {shown} samples/s: {speed:.1f}")
            logged_at, logged_step = perf_counter(), step

    def evaluate(self, epoch: int, *, is_last: bool) -> None:
        def is_due(frequency: int) -> bool:
            is_wanted = frequency > 0 or not trains(self.options)
            return is_wanted and (is_last or _is_due(epoch, frequency))

        metrics: dict[str, float] = {}
        if self.data.validation and is_due(self.options.val_frequency):
            metrics |= evaluation.retrieval(self.feeder, self.data.validation)
        if is_due(self.options.zeroshot_frequency):
            for name, classes in self.data.zero_shot.items():
                metrics |= evaluation.zero_shot(self.feeder, name, classes)
        if metrics:
            self.record.report(epoch, metrics)


def _is_due(epoch: int, frequency: int) -> bool:
    return frequency > 0 and epoch % frequency == 0


def _tokenizer(model: Clip, options: Options) -> Tokenizer:
    # One dummy caption is not worth fetching a vocabulary for.
    is_dummy = options.dataset_type == "synthetic" and not evaluates(options)
    usual = "bytes" if is_dummy else model.sizes.tokenizer
    return Tokenizer(options.tokenizer or usual, model.sizes.text)


def _settings(model: Clip, tokenizer: Tokenizer, options: Options) -> Settings:
    colours = model.sizes.colours
    return {
        "force-quick-gelu": str(options.force_quick_gelu),
        "image-mean": str([*map(float, colours.mean)]),
        "image-std": str([*map(float, colours.std)]),
        # Its file may move, so it is known by what it does.
        "tokenizer": str(tokenizer(["two dogs"])[0, :8].tolist()),
    }


def _load_weights(model: Clip, checkpoint: Path | None, options: Options) -> str:
    """Says where they are from."""
    if source := str(checkpoint) if checkpoint else options.pretrained:
        load_pretrained(model, source)
    if options.pretrained_text and not checkpoint:
        load_pretrained_text(model, options.pretrained_text)
        return f"from {source or 'random weights'} and {options.pretrained_text}"
    return f"from {source or 'random weights'}"


def _counts(model: Clip) -> str:
    sizes = [(math.prod(p.shape), p.frozen) for p in model.parameters().values()]
    trained = sum(size for size, is_frozen in sizes if not is_frozen)
    return f"{sum(size for size, _ in sizes):,} parameters, {trained:,} trained"


def _through_a_file(
    session: abele.LoadedSession, record: Record, device: str
) -> abele.LoadedSession:
    with TemporaryDirectory() as scratch:
        path = (record.folder if record.is_first else Path(scratch)) / PROGRAM
        session.save(path)
        record.log(f"Running from {path}")
        return abele.load(path, device)
