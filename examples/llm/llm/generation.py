"""One program that reads a batch of prompts and writes their continuations."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import abele
from abele import Tensor, ops
from llm.model import LanguageModel, Past

# So many tokens of a prompt are read at a time.
CHUNK = 32


class Sampling(NamedTuple):
    """At a temperature of 0, the likeliest token is taken."""

    temperature: float = 0
    top_k: int = 0
    top_p: float = 1
    seed: int = 0
    repetition_penalty: float = 1


def capacity_for(prompt_length: int, new_tokens: int) -> int:
    """It is rounded up, so that like requests find their code in the cache."""
    return CHUNK * math.ceil((_end_of(prompt_length) + new_tokens) / CHUNK)


def build(model: LanguageModel, ends: Sequence[int], batch: int, capacity: int) -> abele.Ir:
    """The prompts end together, after whole chunks and one token more. `Generator` pads them so."""

    def load(name: str, dtype: abele.dtype, *shape: int) -> Tensor:
        return ops.host_load(abele.h2d_stream(shape, dtype, name))

    ir = abele.Ir()
    with ir.main_graph:
        tokens = load("tokens", abele.int32, batch, capacity)
        padding, prompt_end, end = (
            load("padding", abele.int32, batch),
            load("prompt_end", abele.int32),
            load("end", abele.int32),
        )
        limits, seed = load("sampling", abele.float32, 3), load("seed", abele.uint32, 2)
        penalty = load("repetition_penalty", abele.float32)
        caches = model.new_caches(batch, capacity)
        lengths = ops.init((batch,), abele.int32)

        def read_chunk(start: Tensor) -> Tensor:
            model.read(_columns(tokens, start, CHUNK), Past(caches, start, padding))
            return start + CHUNK

        def write_token(carry: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            place, is_open = carry
            logits = model(_columns(tokens, place - 1, 1), Past(caches, place - 1, padding))[:, 0]
            logits = _penalised(logits, penalty, tokens, padding, place)
            chosen = _choose(
                logits, limits, seed + ops.cast(place - prompt_end, abele.uint32) * [0, 1]
            )
            ops.dynamic_update_(tokens, place.reshape((1,)), chosen[:, None], [1], [1], False)
            for token in ends:
                is_open = is_open & ops.not_equal(chosen, abele.constant(token))
            ops.add_(lengths, ops.cast(is_open, abele.int32))
            return place + 1, is_open

        def goes_on(carry: tuple[Tensor, Tensor]) -> Tensor:
            return (carry[0] < end) & (ops.max(ops.cast(carry[1], abele.int32)) > 0)

        ops.loop_while(lambda start: start + 1 < prompt_end, read_chunk, abele.constant(0))
        ops.loop_while(goes_on, write_token, (prompt_end, padding >= 0))
        for name, result in (("written", tokens), ("lengths", lengths)):
            ops.host_store(abele.d2h_stream(result.shape, result.dtype, name), result)
    return ir


class Generator:
    """Runs what `build` has made, from a Session or from an export."""

    def __init__(self, session: abele.LoadedSession) -> None:
        self._session = session
        self.batch, self.capacity = session.host_shape("tokens")

    def __call__(
        self, prompts: Sequence[Sequence[int]], new_tokens: int, sampling: Sampling
    ) -> list[list[int]]:
        """Continue at most `batch` prompts. The token that ends a text is left out."""
        prompt_end = _end_of(max(map(len, prompts)))
        if prompt_end + new_tokens > self.capacity:
            need = f"the prompt and the new tokens need {prompt_end + new_tokens} positions"
            raise ValueError(f"{need}, but the program was exported with {self.capacity}")
        rows = [*prompts, *[prompts[0]] * (self.batch - len(prompts))]
        tokens = np.zeros((self.batch, self.capacity), np.int32)
        for row, prompt in zip(tokens, rows, strict=True):
            row[prompt_end - len(prompt) : prompt_end] = prompt
        inputs: dict[str, abele.HostData] = {
            "tokens": tokens,
            "padding": [prompt_end - len(prompt) for prompt in rows],
            "prompt_end": prompt_end,
            "end": prompt_end + new_tokens,
            "sampling": np.array(sampling[:3], np.float32),
            "repetition_penalty": float(sampling.repetition_penalty),
            "seed": np.array([sampling.seed % 2**32, 0], np.uint32),
        }
        outputs = self._session.run(inputs)
        written, lengths = outputs["written"], outputs["lengths"]
        return [
            written[i, prompt_end : prompt_end + lengths[i]].tolist() for i in range(len(prompts))
        ]


def _end_of(prompt_length: int) -> int:
    return CHUNK * math.ceil((prompt_length - 1) / CHUNK) + 1


def _columns(tokens: Tensor, start: Tensor, count: int) -> Tensor:
    return ops.dynamic_slice(tokens, start.reshape((1,)), [1], [count], False)


def _penalised(
    logits: Tensor, penalty: Tensor, tokens: Tensor, padding: Tensor, place: Tensor
) -> Tensor:
    """Lowers the scores of the tokens that a text has so far."""
    logits = ops.cast(logits, abele.float32)
    positions = ops.arange(tokens.shape[1])
    is_text = (positions >= padding[:, None]) & (positions < place)
    seen = ops.where(is_text, tokens, _columns(tokens, place - 1, 1))
    scores = ops.take_along_axis(logits, seen)
    lowered = ops.where(scores < 0, scores * penalty, scores / penalty)
    return ops.scatter(logits, seen, lowered, 1)


def _choose(logits: Tensor, limits: Tensor, seed: Tensor) -> Tensor:
    sample = logits.ir.create_graph(_sample, logits, limits, seed)
    greedy = logits.ir.create_graph(lambda scores: ops.argmax(scores, 1), logits)
    return ops.conditional(limits[0] > 0, sample, greedy, [logits, limits, seed], [logits])[0]


def _sample(logits: Tensor, limits: Tensor, seed: Tensor) -> Tensor:
    """Keeps the `top_k` likeliest, of those the fewest that make up `top_p`, and draws one."""
    temperature, top_k, top_p = limits[0], limits[1], limits[2]
    scores = (logits - ops.max(logits, 1, keepdims=True)) / temperature
    never = abele.constant(-np.inf)
    falling = -ops.sort(-scores)
    ranks = ops.arange(float(logits.shape[1]))
    falling = ops.where((ranks < top_k) | (top_k <= 0), falling, never)
    shares = ops.softmax(falling)
    is_kept = ((ops.cumsum(shares, 1) - shares < top_p) | (top_p >= 1) | (ranks < 1)) & (
        falling > never
    )
    least = ops.min(ops.where(is_kept, falling, -never), 1, keepdims=True)
    # With Gumbel's noise added, the greatest score is a draw from the softmax.
    noise = -ops.log(-ops.log(ops.random_uniform(seed, logits.shape, low=1e-20)))
    return ops.argmax(ops.where(scores >= least, scores + noise, never), 1)
