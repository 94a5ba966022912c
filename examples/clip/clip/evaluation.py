"""Retrieval and zero-shot classification."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import abele
from abele import Tensor, ops
from clip.classes import Classes
from clip.feeding import Features, Feeder
from clip.model import normalised
from clip.table import Pair

# So many rows of scores are held at a time.
_QUERIES = 1024


def retrieval(feeder: Feeder, pairs: Sequence[Pair]) -> dict[str, float]:
    images = feeder.encode_images([pair.image for pair in pairs])
    texts = feeder.encode_texts([pair.caption for pair in pairs])
    metrics = {}
    for name, (queries, candidates) in {
        "image_to_text": (images, texts),
        "text_to_image": (texts, images),
    }.items():
        found = ranks(queries, candidates, range(len(pairs)))
        metrics[f"{name}_mean_rank"] = float(found.mean())
        metrics[f"{name}_median_rank"] = float(np.floor(np.median(found)))
        metrics |= {f"{name}_R@{k}": float(np.mean(found <= k)) for k in (1, 5, 10)}
    return metrics


def zero_shot(feeder: Feeder, name: str, classes: Classes) -> dict[str, float]:
    prompts = feeder.encode_texts([prompt for own in classes.prompts for prompt in own])
    centres = _centres(prompts.reshape(len(classes.prompts), -1, prompts.shape[1]))
    found = ranks(feeder.encode_images(classes.images), centres, classes.labels)
    return {f"{name}-zeroshot-val-top{k}": float(np.mean(found <= k)) for k in (1, 5)}


def ranks(queries: Features, candidates: Features, answers: Sequence[int]) -> NDArray[np.int32]:
    """The place of each query's answer among the candidates, from 1."""
    parts = (slice(start, start + _QUERIES) for start in range(0, len(queries), _QUERIES))
    wanted = np.array(answers, np.int32)[:, None]
    return np.concatenate([_ranks(queries[part], candidates, wanted[part]) for part in parts])


@abele.jit
def _centres(prompts: Tensor) -> Tensor:
    return normalised(ops.mean(prompts, 1))


@abele.jit
def _ranks(queries: Tensor, candidates: Tensor, answers: Tensor) -> Tensor:
    """Ties go by position and NaN loses, so a model that has collapsed gains nothing."""
    scores = queries @ candidates.T
    own = ops.take_along_axis(scores, answers)
    is_later = ops.arange(candidates.shape[0]) > answers
    is_behind = ops.where(is_later, scores <= own, scores < own)
    return candidates.shape[0] - ops.sum(ops.cast(is_behind, abele.int32), 1)
