"""char_gpt learns a text, resumes, and samples what NumPy would without a cache."""

import signal
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import abele
from abele import train
from jobs import wait_until

PROGRAM = Path(abele.__file__).parents[2] / "bin/char_gpt"
SMALL = ("--context", 16, "--width", 32, "--layers", 2, "--heads", 2)
LINE = "naïve 猫 🐈 jumps\r\n".encode() + b"\xff\xc3"


def words(*flags):
    return [str(word) for word in (PROGRAM, *flags)]


def char_gpt(*flags, status=0):
    done = subprocess.run(words(*flags), capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr.decode() if status else done.stdout.removesuffix(b"\n")


@pytest.fixture(autouse=True)
def _with_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_bytes(b"\xef\xbb\xbf" + 200 * LINE)


def test_it_learns_any_bytes():
    greedy = ("--prompt", "naïve", "--length", 52, "--temperature", 0)
    assert char_gpt("--text", "text", *SMALL, "--steps", 150, "--lr", 0.01, *greedy) == 3 * LINE
    assert char_gpt(*greedy) == 3 * LINE
    hot = [char_gpt("--temperature", 5, "--seed", seed) for seed in (1, 1, 2)]
    assert hot[0] == hot[1] != hot[2]


def scores(p, tokens):
    def norm(x, name):
        return (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * p[
            f"{name}.weight"
        ] + p[f"{name}.bias"]

    def linear(x, prefix):
        return x @ p[f"{prefix}weight"].T + p[f"{prefix}bias"]

    x = p["tokens.weight"][tokens].astype(np.float64) + p["positions.weight"][: len(tokens)]
    for block in ("blocks.0", "blocks.1"):
        qkv = linear(norm(x, f"{block}.attention_norm"), f"{block}.attention.in_proj_")
        q, k, v = qkv.reshape(-1, 3, 2, 16).transpose(1, 2, 0, 3)
        weights = np.tril(np.exp(q @ k.mT / 4))
        mixed = (weights / weights.sum(2, keepdims=True) @ v).transpose(1, 0, 2).reshape(x.shape)
        x = x + linear(mixed, f"{block}.attention.out_proj.")
        h = linear(norm(x, f"{block}.mlp.0"), f"{block}.mlp.1.")
        h = h * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))) / 2
        x = x + linear(h, f"{block}.mlp.3.")
    return linear(norm(x, "norm"), "head.")[-1]


def test_the_cache_changes_no_character():
    Path("text").write_text("".join(np.random.default_rng(0).choice(list("abcdefgh"), 2000)))
    sample = char_gpt(
        "--text",
        "text",
        *SMALL,
        "--steps",
        30,
        "--lr",
        0.01,
        "--prompt",
        "ba",
        "--length",
        40,
        "--temperature",
        0,
    )
    arrays = train.read_checkpoint("char_gpt_run/resume.ckpt").arrays
    tokens, window = [letter - ord("a") for letter in sample], [1]
    assert len(set(tokens)) > 2
    for token, following in pairwise(tokens[1:]):
        window = [*(window[8:] if len(window) == 16 else window), token]
        expected = scores(arrays, window)
        assert expected[following] > expected.max() - 1e-4


def test_a_run_that_is_terminated_resumes_bit_for_bit():
    flags = ("--text", "text", *SMALL, "--steps", 600)
    with subprocess.Popen(words(*flags), stderr=subprocess.DEVNULL) as process:
        assert wait_until(Path("char_gpt_run/resume.ckpt").exists)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
    assert train.read_checkpoint("char_gpt_run/resume.ckpt").progress.step < 600
    assert char_gpt(*flags) == char_gpt(*flags, "--dir", "whole")
    resumed, whole = (
        train.read_checkpoint(f"{run}/resume.ckpt") for run in ("char_gpt_run", "whole")
    )
    np.testing.assert_equal(resumed.arrays, whole.arrays)


def test_mistakes():
    Path("empty").touch()
    Path("short").write_text("abc")
    assert "give --text to train one" in char_gpt(status=1)
    assert "cannot read absent: No such file" in char_gpt("--text", "absent", status=1)
    assert "empty is empty" in char_gpt("--text", "empty", status=1)
    assert "too short for a --context of 64" in char_gpt("--text", "short", status=1)
    char_gpt("--text", "text", *SMALL, "--steps", 1)
    assert "has --width 32" in char_gpt("--width", 64, status=1)
    assert "the prompt has 'Z'" in char_gpt("--prompt", "Z", status=1)
