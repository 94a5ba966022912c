"""The names of images, and what Docker is asked to do. No image is built here."""

import json
import os
import sys
from pathlib import Path

import pytest

import abele
from jobs import run

DOCKER = Path(__file__).parents[2] / "docker"


def image(*words, **options):
    done = run(sys.executable, DOCKER / "image.py", *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("words", "reference"),
    [
        ([], f"abele:{abele.__version__}-cpu-py3"),
        (["--processor", "gpu", "--name", "mine"], f"mine:{abele.__version__}-gpu-py3"),
        (["--account", "123", "--tag", "t"], "123.dkr.ecr.us-west-2.amazonaws.com/abele:t"),
    ],
)
def test_references(words, reference):
    assert image(*words) == [reference]


def test_building_and_pushing_are_separate_steps(tmp_path):
    Path("docker").write_text('#!/bin/sh\necho "$1 $2 $3" $(test -z "$4" || ls "$4")')
    Path("docker").chmod(0o700)
    Path("a.whl").touch()
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    built = image("--tag", "t", "--build", "--wheel", "a.whl", env=env)
    assert built == [
        f"build --file={DOCKER}/Dockerfile.dlc.cpu --tag=abele:t a.whl set_up.sh",
        "abele:t",
    ]
    assert image("--tag", "t", "--push", env=env) == ["push -- abele:t", "abele:t"]


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.dlc.cpu", "Dockerfile.dlc.gpu"])
def test_no_shell_stands_before_the_launcher(name):
    entry = (DOCKER / name).read_text().partition("\nENTRYPOINT ")[2].splitlines()[0]
    assert json.loads(entry) == ["abele-job"]
