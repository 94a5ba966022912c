"""The benchmark's driver and its Abele engine. The peers are not needed."""

import importlib
import math
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import abele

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


def gelu(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def standardize(x):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


def cross_entropy(logits, labels):
    return -np.log(np.take_along_axis(softmax(logits), labels[..., None], axis=-1)).mean()


def gpt_loss(take, tokens, labels):
    x = take()[tokens] + take()
    heads = {12: 4, 18: 2}[x.shape[-1]]
    for _ in range(4):
        qkv = (standardize(x) * take() + take()) @ take() + take()
        q, k, v = qkv.reshape(len(x), 128, 3, heads, -1).transpose(2, 0, 3, 1, 4)
        scores = np.where(np.tri(128), q @ k.mT / math.sqrt(q.shape[-1]), -np.inf)
        x = x + (softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape) @ take() + take()
        x = x + gelu((standardize(x) * take() + take()) @ take() + take()) @ take() + take()
    return cross_entropy((standardize(x) * take() + take()) @ take() + take(), labels)


def convnet_loss(take, x, labels):
    def unit(x, stride):
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
        x = np.einsum("nchwij,ocij->nohw", windows[:, :, ::stride, ::stride], take())
        x = standardize(x.reshape(len(x), math.gcd(x.shape[1], 8), -1)).reshape(x.shape)
        return np.maximum(x * take()[:, None, None] + take()[:, None, None], 0)

    for stride in (1, 2, 2):
        x = unit(x, stride)
        x = x + unit(x, 1)
    return cross_entropy(x.mean(axis=(2, 3)) @ take() + take(), labels)


def norm_chain_loss(take):
    x, r = take(), take()
    return ((standardize(gelu(x + take()) + r) * take() + take()) * r).mean()


def recurrent_loss(take, h):
    w_gate, w_candidate = take(), take()
    for _ in range(256):
        z = 1 / (1 + np.exp(-h @ w_gate))
        h = z * h + (1 - z) * np.tanh(h @ w_candidate + 0.5)
    return h.mean()


@pytest.mark.parametrize("width", [12, 18])
@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("gpt", gpt_loss),
        ("convnet", convnet_loss),
        ("norm-chain", norm_chain_loss),
        ("recurrent", recurrent_loss),
    ],
)
def test_the_first_loss_is_that_of_float64(load, name, loss, width):
    workload = load("workloads").WORKLOADS[name](batch=2, width=width)
    weights = (weight.astype(np.float64) for weight in workload.weights)
    batch = workload.batches[0]
    expected = loss(lambda: next(weights), *batch)
    assert next(weights, None) is None
    assert load("engines.with_abele").build(workload)(batch) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("transposed", [(False, False), (True, False), (False, True)])
def test_a_timed_matmul_leaves_its_product(load, batch, transposed):
    matmuls = load("matmuls")
    matmul = matmuls.Matmul(5, 7, 9, batch, *transposed)
    session, result = matmuls.compile_matmul(matmul)
    session.bind().run()
    lhs, rhs = (
        stored.mT if swap else stored
        for stored, swap in zip(matmuls.operands(matmul), transposed, strict=True)
    )
    np.testing.assert_allclose(session.get_tensor_data(result), lhs @ rhs, atol=1e-5)


def test_matmuls_are_set_against_onednn_and_the_ceilings(load, monkeypatch):
    matmuls = load("matmuls")
    monkeypatch.setattr(matmuls, "_abele_seconds", lambda *_: 1e-6)
    monkeypatch.setattr(matmuls.Reference, "onednn_seconds", lambda *_: [4e-6, 3e-6, 5e-6])
    monkeypatch.setattr(matmuls.Reference, "bytes_per_second_now", lambda _: 100e9)
    reference = matmuls.Reference(Path(), flops_per_second=80e9, bytes_per_second=120e9)
    matmul = matmuls.Matmul(1, 100, 200)

    row = matmuls.sweep([matmul], reference, 1, 0).splitlines()[1]
    assert row.split()[-4:] == ["40.0", "13.3", "3.00x", "50%"]
    rows = matmuls.one_row(matmul, reference, 1, 0).splitlines()[1:]
    assert [row.split()[-2] for row in rows] == ["80%", "40%"]


def test_matmuls_are_timed_without_a_reference(load):
    matmuls = load("matmuls")
    row = matmuls.sweep([matmuls.Matmul(2, 3, 4, rhs_transposed=True)], None, 1, 0).splitlines()[1]
    assert row.startswith("2x3 @ (4x3).T ")


def run_command(flags):
    result = subprocess.run(
        [sys.executable, BENCH / "compare.py", "--engines", "abele", *flags.split()],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_the_command_prints_a_table():
    output = run_command("--workloads mlp-small --batch 5 --rounds 2 --seconds 0.001")
    heading, row = output.splitlines()[-2:]
    assert heading.startswith("mlp-small, batch 5 ")
    assert row.startswith("abele ")


def test_filling_sizes_yield_to_those_of_flags():
    output = run_command("--workloads mlp-small --filling --batch 2 --rounds 1 --seconds 0.001")
    assert output.splitlines()[-2].startswith("mlp-small, batch 2, width 4096 ")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--engines torch-graphs", "torch-graphs does not run on cpu"),
        ("--device cuda --matmuls", "--matmuls takes no GPU and no --filling"),
    ],
)
def test_flags_that_do_not_suit_the_device(load, monkeypatch, capsys, flags, message):
    monkeypatch.setattr(sys, "argv", ["compare.py", *flags.split()])
    with pytest.raises(SystemExit):
        load("compare").parse_flags()
    assert message in capsys.readouterr().err


def test_the_chart_has_a_bar_for_each_engine_in_proportion(load, tmp_path):
    times = {"a<b": {"abele": 1.0, "jax": 4.0}, "other": {"abele": 30.0, "jax": 15.0}}
    load("chart").draw(times, tmp_path / "chart.svg")
    svg = ElementTree.parse(tmp_path / "chart.svg")
    _background, *bars = (float(bar.get("width")) for bar in svg.findall("{*}rect"))
    assert [bar / max(bars) for bar in bars] == [0.25, 1, 1, 0.5]
    assert "a<b" in [text.text for text in svg.findall("{*}text")]


def test_the_command_prints_the_costs_of_compiling():
    output = run_command("--compiling --batch 1 --width 4 --ops 5 --rounds 1")
    for text in ("24 layers", "50 ops", "elementwise: compile", "mixed: added", "abele, arena"):
        assert text in output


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


# The arena is that of one thread. PyTorch's tensors peak at 183 MB on gpt.
@pytest.mark.parametrize(
    ("name", "kernels", "megabytes"),
    [
        ("mlp-small", 9, 0.12),
        ("mlp-wide", 21, 29),
        ("gpt", 158, 178),
        ("convnet", 60, 51),
        ("norm-chain", 5, 35),
        ("recurrent", 3, 0.18),
    ],
)
def test_the_workloads_stay_within_their_kernels_and_memory(load, name, kernels, megabytes):
    workload = load("workloads").WORKLOADS[name]()
    session = abele.Session(load("engines.with_abele").create_program(workload).ir, threads=1)
    assert session.stats()["kernels"] <= kernels
    assert session.stats()["arena_bytes"] <= megabytes * 1e6
    assert ": library" not in session.explain()
    assert ("shares at once" in session.explain()) == (name == "recurrent")
