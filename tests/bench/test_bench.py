"""The benchmark's driver and its Abele engine. The peers are not needed."""

import importlib
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return importlib.import_module


def mlp_loss_and_grads(weights, x, labels):
    scale = math.sqrt(2 / math.pi)
    inputs, slopes = [x], []
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        z = inputs[-1] @ w + b
        tanh = np.tanh(scale * (z + 0.044715 * z**3))
        inputs.append(z * (1 + tanh) / 2)
        slopes.append((1 + tanh + z * (1 - tanh**2) * scale * (1 + 3 * 0.044715 * z**2)) / 2)
    powers = np.exp(inputs[-1] @ weights[-2] + weights[-1])
    probabilities, target = powers / powers.sum(axis=1, keepdims=True), np.eye(10)[labels]

    delta, grads = (probabilities - target) / len(x), []
    for w in weights[-2::-2]:
        grads = [inputs.pop().T @ delta, delta.sum(axis=0), *grads]
        if slopes:
            delta = delta @ w.T * slopes.pop()
    return -(target * np.log(probabilities)).sum() / len(x), grads


def sgd(weight, grad, _moments, _step):
    weight -= 1e-3 * grad


def adamw(weight, grad, moments, step):
    moments[0] = 0.9 * moments[0] + 0.1 * grad
    moments[1] = 0.999 * moments[1] + 0.001 * grad**2
    direction = moments[0] / (1 - 0.9**step) / (np.sqrt(moments[1] / (1 - 0.999**step)) + 1e-8)
    weight -= 1e-3 * (direction + 0.01 * weight)


@pytest.mark.parametrize("sizes", [{}, {"batch": 5, "width": 770}], ids=["usual", "awkward"])
@pytest.mark.parametrize(("name", "update"), [("mlp-small", sgd), ("mlp-wide", adamw)])
def test_abele_takes_the_steps_of_float64(load, name, update, sizes):
    workload = load("workloads").WORKLOADS[name](**sizes)
    step = load("engines.with_abele").build(workload)
    weights = [weight.astype(np.float64) for weight in workload.weights]
    moments = [[0, 0] for _ in weights]
    for number, batch in enumerate(workload.first_batches(), 1):
        loss, grads = mlp_loss_and_grads(weights, *batch)
        assert step(batch) == pytest.approx(loss, rel=1e-4)
        for state in zip(weights, grads, moments, strict=True):
            update(*state, number)


def test_the_command_prints_a_table():
    flags = "--engines abele --workloads mlp-small --batch 5 --rounds 2 --seconds 0.001"
    result = subprocess.run(
        [sys.executable, BENCH / "compare.py", *flags.split()],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    heading, row = result.stdout.strip().splitlines()[-2:]
    assert heading.startswith("mlp-small, batch 5 ")
    assert row.startswith("abele ")


def test_speed_is_of_medians_and_relative_to_the_fastest_peer(load):
    compare = load("compare")
    milliseconds = {"abele": [1, 2, 90], "jax": [8, 8, 1], "torch-eager": [16, 16, 16]}
    rounds = {
        engine: [compare.Measurement("1.0", [], 0.5, time / 1000) for time in times]
        for engine, times in milliseconds.items()
    }
    rows = compare.format_table("title", rounds).splitlines()[1:]
    assert [row.split()[-2] for row in rows] == ["4.00x", "1.00x", "0.50x"]


@pytest.mark.parametrize("stray", [1.0002, math.nan])
def test_losses_that_differ_are_an_error(load, stray):
    compare = load("compare")

    def rounds(last_loss):
        return {
            "abele": [compare.Measurement("1.0", [3, 2, last_loss], 1, 1)],
            "jax": [compare.Measurement("1.0", [3, 2, 1], 1, 1)],
        }

    compare.require_agreement("mlp", rounds(1.00005))
    with pytest.raises(compare.BenchmarkError, match="the losses of mlp differ: abele"):
        compare.require_agreement("mlp", rounds(stray))
