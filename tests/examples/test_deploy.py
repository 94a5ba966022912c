"""examples/deploy takes the steps that mnist.py takes, from an export."""

import subprocess
import sys
from pathlib import Path

import pytest

import abele

DEPLOY = Path(abele.__file__).parents[2] / "bin/deploy"
FLAGS = ["--limit-nbatches", "20", "--seed", "3", "--batch-size", "16"]


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, check=False)


@pytest.fixture
def files(mnist_source, tmp_path):
    assert run(sys.executable, mnist_source / "export.py", tmp_path, *FLAGS).returncode == 0
    return [tmp_path / name for name in ("mnist.abele", "batches.safetensors", "weights")]


def test_it_learns_what_the_session_learns(mnist_source, files):
    direct = run(sys.executable, mnist_source / "mnist.py", *FLAGS).stdout.splitlines()
    _, training, test = run(DEPLOY, *files).stdout.splitlines()
    assert [f"epoch 1: {training}", test] == direct[-2:]

    export, batches, weights = files
    loaded, data = abele.load(export), abele.load_tensors(batches)
    for images, labels in zip(data["images"], data["labels"], strict=True):
        loaded.run({"images": images, "labels": labels})
    for name, array in abele.load_tensors(weights).items():
        assert (array == loaded.get_tensor_data(name)).all()


def test_files_in_the_wrong_order(files):
    export, batches, weights = files
    done = run(DEPLOY, batches, export, weights)
    assert done.returncode == 1
    assert "batches.safetensors cannot be read as an export" in done.stderr
