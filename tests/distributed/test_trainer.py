"""Several processes fit as one does, and only the first writes."""

import json
import sys

import numpy as np
import pytest

from fits import Classifier, files_in
from jobs import PROGRAMS, reports


@pytest.fixture
def fit(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ("--num-instances", 2, sys.executable, PROGRAMS / "fit.py")
    return lambda **options: reports(launch(*command, json.dumps(options)))


def test_two_processes_and_four_epochs_make_four_saves(fit):
    first, second = fit(max_epochs=4)
    assert (first.pop("saves"), second.pop("saves")) == (4, 0)
    assert {**first, "rank": 1} == second
    assert [name.split("/")[0] for name in files_in("lightning_logs")] == ["version_0"] * 6
    alone = Classifier(shard_state=True).fit(batch_size=4, max_epochs=4, replicas=2)
    assert first["metrics"] == alone.metrics
    np.testing.assert_array_equal(first["weights"], alone.model[0].weight.value)


def test_two_processes_resume_what_one_saved(fit):
    options = {"batch_size": 4, "replicas": 2, "enable_checkpointing": False}
    whole = Classifier(shard_state=True).fit(max_epochs=2, **options)
    Classifier(shard_state=True).fit(max_steps=3, resume_dir="run", **options)
    for report in fit(max_epochs=2, resume="run"):
        np.testing.assert_array_equal(report["weights"], whole.model[0].weight.value)
