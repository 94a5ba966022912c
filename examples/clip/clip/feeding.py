"""Runs the programs on samples. Each process decodes only those of its own replicas."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import abele
import popdist
from clip.images import Source
from clip.table import Pair
from clip.tokenizer import Tokenizer
from clip.workers import Workers

Features = NDArray[np.float32]
_Sample = TypeVar("_Sample")


class Feeder:
    def __init__(
        self, session: abele.LoadedSession, tokenizer: Tokenizer, workers: Workers
    ) -> None:
        self._session, self._tokenizer, self._workers = session, tokenizer, workers

    def train(self, pairs: Sequence[Pair], seed: tuple[int, int]) -> Iterator[dict[str, float]]:
        """An epoch, and the figures of each step.

        The order and the crops follow from `seed`, however a step is divided among replicas.
        """
        draw = np.random.default_rng(seed)
        order, crops = draw.permutation(len(pairs)), draw.integers(2**62, size=len(pairs))
        batch, size = self._batch("images"), self._image_size("images")
        steps = [
            self._own(order[start : start + batch].tolist())
            for start in range(0, len(order) - batch + 1, batch)
        ]
        jobs = (([pairs[i].image for i in step], size, crops[step].tolist()) for step in steps)
        for images, step in zip(self._workers.decode(jobs), steps, strict=True):
            tokens = self._tokenizer([pairs[i].caption for i in step])
            figures = self._run(None, images=images, tokens=tokens)
            yield {name: float(value) for name, value in figures.items()}

    def encode_images(self, images: Sequence[Source]) -> Features:
        size = self._image_size("images_to_encode")
        jobs = ((share, size, None) for share in self._shares(images, "images"))
        return self._encode("images", self._workers.decode(jobs))[: len(images)]

    def encode_texts(self, texts: Sequence[str]) -> Features:
        batches = map(self._tokenizer, self._shares(texts, "tokens"))
        return self._encode("tokens", batches)[: len(texts)]

    def _encode(self, kind: str, batches: Iterable[NDArray[Any]]) -> Features:
        outputs = (self._run(f"encode_{kind}", **{f"{kind}_to_encode": b}) for b in batches)
        return np.concatenate([output[f"{kind}_encoded"] for output in outputs])

    def _shares(self, samples: Sequence[_Sample], kind: str) -> Iterator[Sequence[_Sample]]:
        """The last batch is filled up with its first sample."""
        batch = self._batch(f"{kind}_to_encode")
        for start in range(0, len(samples), batch):
            part = samples[start : start + batch]
            yield self._own([*part, *[part[0]] * (batch - len(part))])

    def _own(self, batch: list[_Sample]) -> list[_Sample]:
        count = len(batch) // popdist.getNumInstances()
        return batch[popdist.getInstanceIndex() * count :][:count]

    def _batch(self, stream: str) -> int:
        """That of all replicas together."""
        has_replica_axis = self._session.instance_replication_factor > 1
        return self._session.replication_factor * self._session.host_shape(stream)[has_replica_axis]

    def _image_size(self, stream: str) -> int:
        return self._session.host_shape(stream)[-2]

    def _run(self, program: str | None, **inputs: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """All replicas give the same outputs."""
        session = self._session
        shaped = {name: array.reshape(session.host_shape(name)) for name, array in inputs.items()}
        outputs = session.run(shaped, program=program)
        if session.instance_replication_factor == 1:
            return outputs
        return {name: array[0] for name, array in outputs.items()}
