"""Each family's logits and tokens, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import abele
import numpy_decoder
from abele import nn
from families import CONFIGS, VOCABULARY, opened, write_model
from llm.finetune import objective
from llm.generation import Generator, Sampling, build
from llm.pretrained import store_in

TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=(2, 40))


def generator(model, batch, ends=()):
    return Generator(abele.Session(build(model, ends, batch, 96)).by_name())


@pytest.mark.parametrize("name", CONFIGS)
def test_logits(name):
    weights = write_model(name, dtype=ml_dtypes.bfloat16)
    expected = [numpy_decoder.logits(name, weights, row) for row in TOKENS]
    np.testing.assert_allclose(abele.jit(opened("base"))(TOKENS), expected, atol=1e-4)


@pytest.mark.parametrize("name", CONFIGS)
def test_cached_tokens_equal_uncached(name):
    weights = write_model(name)
    prompts = [TOKENS[0].tolist(), TOKENS[1, :1].tolist(), TOKENS[1, :33].tolist()]
    for prompt, written in zip(
        prompts, generator(opened("base"), 4)(prompts, 12, Sampling()), strict=True
    ):
        scores = numpy_decoder.logits(name, weights, prompt + written[:-1])
        assert written == scores[len(prompt) - 1 :].argmax(1).tolist()


def test_each_text_stops_at_its_own_end():
    write_model("llama-biased")
    model, prompts = opened("base"), TOKENS[:, :5].tolist()
    free = generator(model, 2)(prompts, 10, Sampling())
    end = free[0][3]
    expected = [row[: row.index(end)] if end in row else row for row in free]
    assert generator(model, 2, [end])(prompts, 10, Sampling()) == expected
    assert len(expected[0]) < len(expected[1])


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(0.5, 0, 1), (2, 3, 1), (1, 0, 0.3), (1, 4, 0.6), (1, 0, 0)]
)
def test_sampling_follows_the_distribution(temperature, top_k, top_p):
    scores = numpy_decoder.logits("llama", write_model("llama"), [7])[0] / temperature
    order = np.argsort(-scores)[: top_k or None]
    shares = np.exp(scores[order]) / np.exp(scores[order]).sum()
    count = np.searchsorted(np.cumsum(shares), top_p) + 1
    expected = np.zeros(VOCABULARY)
    expected[order[:count]] = shares[:count] / shares[:count].sum()

    generate = generator(opened("base"), 250)
    draws = [
        generate([[7]] * 250, 1, Sampling(temperature, top_k, top_p, seed)) for seed in range(16)
    ]
    found = np.bincount(np.ravel(draws), minlength=VOCABULARY) / 4000
    assert not found[expected == 0].any()
    assert (np.abs(found - expected) <= 5 * np.sqrt(expected / 4000) + 5e-4).all()


@pytest.mark.parametrize("name", ["llama", "baichuan2-13b"])
def test_float8_weights_give_what_their_rounded_values_would(name):
    weights = write_model(name)
    for key, matrix in weights.items():
        if matrix.ndim == 2:
            scale = np.abs(matrix).max(1, keepdims=True) / np.float32(448)
            weights[key] = (matrix / scale).astype(ml_dtypes.float8_e4m3fn) * scale
    model = opened("base")
    store_in(model, "float8", "cpu")
    expected = numpy_decoder.logits(name, weights, TOKENS[0])
    np.testing.assert_allclose(abele.jit(model)(TOKENS[:1])[0], expected, atol=1e-4)


def test_the_loss_counts_only_labels_and_has_the_z_term():
    name, labels = "baichuan2-13b", np.where(np.arange(40) % 3, TOKENS[1], -100)
    scores = numpy_decoder.logits(name, write_model(name), TOKENS[0])[labels >= 0]
    wanted = labels[labels >= 0]
    losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(len(wanted)), wanted]
    with nn.mode(training=False):
        figures = abele.jit(objective)(opened("base"), False, TOKENS[:1], labels[None])
    assert figures["loss"] == pytest.approx(np.mean(losses + 0.01 * scores.max(1) ** 2), rel=1e-5)
    assert figures["batch_weight"] == len(wanted)


def test_a_penalty_counts_each_token_of_the_text_once():
    write_model("llama")
    model, prompts = opened("base"), [[5, 9, 5], [7]]
    written = generator(model, 2)(prompts, 12, Sampling(repetition_penalty=1.5))
    forward = abele.jit(model)
    for prompt, new in zip(prompts, written, strict=True):
        text = prompt + new
        logits = forward(np.int32([text]))[0]
        for place in range(len(prompt), len(text)):
            scores, seen = logits[place - 1].copy(), list(set(text[:place]))
            scores[seen] *= 1.5 ** -np.sign(scores[seen])
            assert scores.argmax() == text[place]
    assert written != generator(model, 2)(prompts, 12, Sampling())
