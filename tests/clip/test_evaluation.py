"""Ranks, and the metrics that come of them."""

import numpy as np
import pytest

from clip.classes import Classes
from clip.evaluation import ranks, retrieval, zero_shot
from clip.table import Pair


class Lookup:
    """Each image and text is its own features."""

    def encode_images(self, rows):
        return np.float32(rows)

    encode_texts = encode_images


def test_ranks_are_places_in_a_stable_sort():
    draw = np.random.default_rng(0)
    queries, candidates = (np.float32(draw.integers(-2, 3, (n, 3))) for n in (1030, 9))
    answers = draw.integers(9, size=1030)
    order = np.argsort(-queries @ candidates.T, kind="stable")
    expected = 1 + np.argmax(order == answers[:, None], 1)
    np.testing.assert_array_equal(ranks(queries, candidates, answers), expected)


def test_nan_comes_last():
    broken = np.full((3, 2), np.nan, np.float32)
    assert ranks(broken, broken, range(3)).tolist() == [3, 3, 3]


def test_retrieval_in_both_directions():
    # With texts as unit vectors, the images are the rows of the scores.
    images = [[1, 2, 3], [0, 5, 4], [0, 6, 1]]
    metrics = retrieval(Lookup(), [*map(Pair, images, np.eye(3))])
    for name, places in {"image_to_text": [3, 1, 2], "text_to_image": [1, 2, 3]}.items():
        assert metrics[f"{name}_mean_rank"] == np.mean(places)
        assert metrics[f"{name}_median_rank"] == 2
        assert (metrics[f"{name}_R@1"], metrics[f"{name}_R@5"]) == (pytest.approx(1 / 3), 1)
    lopsided = retrieval(Lookup(), [*map(Pair, [[1, 2], [0, 3]], np.eye(2))])
    assert (lopsided["image_to_text_R@1"], lopsided["text_to_image_R@1"]) == (0.5, 1)


def test_the_mean_of_a_classs_prompts_is_normalised_again():
    spread, tight = [[0.6, 0.8], [0.6, -0.8]], [[0.8, 0.6], [0.8, 0.6]]
    metrics = zero_shot(Lookup(), "x", Classes([[1, 0], [0, 1]], [0, 0], [spread, tight]))
    assert metrics == {"x-zeroshot-val-top1": 0.5, "x-zeroshot-val-top5": 1}
