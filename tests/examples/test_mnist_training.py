"""The MNIST example learns, and takes the same steps as float64 NumPy."""

import gzip
import importlib
import math
import re
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import abele

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def split_mix_64(state):
    while True:
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        word = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield word ^ word >> 31


def normal(words, *shape):
    def draw():
        u, v = ((word >> 11) / 2**53 for word in islice(words, 2))
        return 0.02 * math.sqrt(-2 * math.log(1 - u)) * math.cos(2 * math.pi * v)

    return np.reshape([draw() for _ in range(math.prod(shape))], shape)


def load(name, count):
    with gzip.open(FASHION_MNIST / f"{name}-images-idx3-ubyte.gz") as file:
        pixels = np.frombuffer(file.read(16 + 784 * count), np.uint8, offset=16)
    with gzip.open(FASHION_MNIST / f"{name}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(8 + count), np.uint8, offset=8)
    return (pixels.reshape(count, 784) / 255 - 0.1307) / 0.3081, labels


def gelu(x):
    """The value and the slope."""
    scale = math.sqrt(2 / math.pi)
    tanh = np.tanh(scale * (x + 0.044715 * x**3))
    slope = (1 + tanh) / 2 + x * (1 - tanh**2) * scale * (1 + 3 * 0.044715 * x**2) / 2
    return x * (1 + tanh) / 2, slope


@cache
def numpy_run(limit_nbatches, batch_size=8, test_batch_size=80, epochs=1, lr=0.005, seed=0):
    """The loss of each step, and the test accuracy."""
    count = limit_nbatches * (batch_size + test_batch_size)
    words = split_mix_64(seed)
    w0, b0, w1, b1 = (normal(words, *shape) for shape in [(784, 32), (32,), (32, 10), (10,)])
    images, labels = load("train", count)
    losses = []
    for _ in range(epochs):
        keys = list(islice(words, count))
        order = sorted(range(count), key=keys.__getitem__)
        for start in range(0, count - batch_size + 1, batch_size):
            batch = order[start : start + batch_size]
            x, target = images[batch], np.eye(10)[labels[batch]]
            hidden, hidden_slope = gelu(x @ w0 + b0)
            scores, scores_slope = gelu(hidden @ w1 + b1)
            probabilities = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
            losses.append(-(target * np.log(probabilities)).sum() / batch_size)

            d1 = (probabilities - target) / batch_size * scores_slope
            d0 = d1 @ w1.T * hidden_slope
            w0 -= lr * x.T @ d0
            b0 -= lr * d0.sum(axis=0)
            w1 -= lr * hidden.T @ d1
            b1 -= lr * d1.sum(axis=0)

    images, labels = load("t10k", count - count % test_batch_size)
    scores, _ = gelu(gelu(images @ w0 + b0)[0] @ w1 + b1)
    return losses, np.mean(scores.argmax(axis=1) == labels)


def test_the_generator_gives_the_known_first_words():
    assert list(islice(split_mix_64(0), 2)) == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_one_default_epoch_reaches_81_percent(mnist):
    result = mnist()
    assert (result.returncode, result.stderr) == (0, "")
    notice, epoch, verdict = result.stdout.splitlines()
    assert "dataset-fashion-mnist" in notice
    assert epoch.startswith("epoch 1: 7500 steps")
    assert float(re.fullmatch(r"test accuracy: (\d\d\.\d\d)%", verdict)[1]) >= 81


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({"limit_nbatches": 10}, 110),
        # Neither batch size divides the 96 samples.
        (
            {
                "limit_nbatches": 8,
                "batch_size": 5,
                "test_batch_size": 7,
                "epochs": 2,
                "lr": 0.02,
                "seed": 2**63 - 1,
            },
            38,
        ),
    ],
    ids=["defaults", "every flag"],
)
def test_losses_and_accuracy_match_float64(mnist, tmp_path, device, settings, steps):
    path = tmp_path / "losses"
    path.write_text("left from an earlier run\n")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    result = mnist(*flags, "--device", device, "--losses", path)
    assert result.returncode == 0, result.stderr

    losses, accuracy = numpy_run(**settings)
    assert len(losses) == steps
    np.testing.assert_allclose(np.loadtxt(path), losses, rtol=1e-5)
    assert result.stdout.splitlines()[-1] == f"test accuracy: {100 * accuracy:.2f}%"


def test_a_training_step_is_few_kernels(mnist_source, monkeypatch):
    monkeypatch.syspath_prepend(mnist_source)
    example = importlib.import_module("mnist")
    ir = abele.Ir()
    network = example.create_network(ir, example.Generator(0))
    example.build_training(ir, network, batch_size=8, learning_rate=0.005)
    # The five matmuls, and four kernels for all the rest.
    assert 0 < abele.Session(ir).stats()["kernels"] <= 9
