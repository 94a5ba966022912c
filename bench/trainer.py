"""What the Trainer costs: its steps beside those of the same model, written by hand."""

import tempfile
from collections.abc import Callable
from itertools import pairwise
from statistics import mean, median
from time import perf_counter

import numpy as np

from abele import Tensor, nn, ops, optim, train
from engines import with_abele
from measure import LOSS_TOLERANCE
from workloads import AdamW, Arrays, Workload, gpt_parts, head_count

_WARM_UP_STEPS = 3


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        self.first_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, head_count(width))
        self.second_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.first_norm(x), causal=True)
        return ops.add(x, self.down(ops.gelu(self.up(self.second_norm(x)))))


class _Gpt(nn.Module):
    def __init__(self, weights: Arrays) -> None:
        (embeddings, positions), blocks, _ = gpt_parts(weights)
        vocabulary, width = embeddings.shape
        self.embeddings = nn.Embedding(vocabulary, width)
        self.positions = nn.Parameter(positions)
        self.blocks = nn.Sequential(*(_Block(width) for _ in blocks))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary)
        # The workload's matrices are (inputs, outputs), and a layer's the other way round.
        arrays = [embeddings, positions, *(weight.T for weight in weights[2:])]
        self.load(dict(zip(self.parameters(), arrays, strict=True)))

    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        x = self.blocks(self.embeddings(tokens) + self.positions)
        return ops.cross_entropy(self.head(self.norm(x)), labels)


class _Turns(train.Callback):
    """Runs the other step after each of the Trainer's, so that the machine's moods meet both."""

    def __init__(self, other: Callable[[], float]) -> None:
        self._other = other
        self.marks: list[tuple[float, float]] = []
        self.losses: list[tuple[float, float]] = []

    def on_train_batch_end(self, trainer: train.Trainer) -> None:
        start = perf_counter()
        self.losses.append((trainer.metrics["train_loss"], self._other()))
        self.marks.append((start, perf_counter()))


def _round(workload: Workload, steps: int, device: str) -> tuple[float, float]:
    """The mean seconds of a step of the Trainer's, and of one by hand."""
    model, rule = _Gpt(workload.weights), AdamW()
    optimizer = optim.AdamW(model, rule.rate, (rule.beta1, rule.beta2), rule.epsilon, rule.decay)
    batches = [workload.batches[step % len(workload.batches)] for step in range(steps)]
    by_hand, remaining = with_abele.build(workload, device), iter(batches)
    turns = _Turns(lambda: by_hand(next(remaining)))
    data = train.Data(
        [np.concatenate(part) for part in zip(*batches, strict=True)], len(batches[0][0])
    )
    with tempfile.TemporaryDirectory() as folder:
        trainer = train.Trainer(callbacks=[turns], default_root_dir=folder, device=device)
        trainer.fit(model, optimizer, model, data)
    ours, plain = np.transpose(turns.losses[:_WARM_UP_STEPS])
    np.testing.assert_allclose(ours, plain, rtol=LOSS_TOLERANCE)
    timed = turns.marks[_WARM_UP_STEPS - 1 :]
    return (
        mean(start - before for (_, before), (start, _) in pairwise(timed)),
        mean(end - start for start, end in timed[1:]),
    )


def report(workload: Workload, rounds: int, steps: int = 40, device: str = "cpu") -> str:
    pairs = [_round(workload, _WARM_UP_STEPS + steps, device) for _ in range(rounds)]
    ratios = [ours / plain for ours, plain in pairs]
    ours, plain = (1e3 * median(times) for times in zip(*pairs, strict=True))
    return (
        f"gpt with layers and the Trainer: {ours:.4g} ms; by hand: {plain:.4g} ms; "
        f"ratio {median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
    )
