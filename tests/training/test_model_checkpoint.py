"""Which checkpoints are kept, and under what names."""

import math
import pickle
from datetime import timedelta
from pathlib import Path

import cloudpickle
import pytest

from abele import train
from abele.train import ModelCheckpoint, TensorBoardLogger
from fits import Scores, files_in, tiny_fit


def ranked(scores, filename="{epoch}", **options):
    policy = ModelCheckpoint("kept", filename, **{"monitor": "score", **options})
    tiny_fit(policy, Scores(*scores), max_epochs=len(scores))
    return policy


def epochs_kept():
    return [train.read_checkpoint(Path("kept", name)).progress.epoch for name in files_in("kept")]


def kept(name):
    return str(Path("kept", name).resolve())


@pytest.mark.parametrize(
    ("options", "epochs", "best"),
    [
        ({"save_top_k": -1}, [0, 1, 2, 3, 4], 1),
        ({"save_top_k": 0}, [], None),
        ({}, [1], 1),
        ({"save_top_k": 2}, [1, 3], 1),
        ({"save_top_k": 3}, [1, 2, 3], 1),
        ({"save_top_k": 2, "mode": "max"}, [0, 4], 4),
        ({"monitor": None}, [4], 4),
        ({"monitor": None, "save_top_k": -1}, [0, 1, 2, 3, 4], 4),
        ({"save_top_k": -1, "every_n_epochs": 2}, [1, 3], 1),
    ],
)
def test_top_k(options, epochs, best):
    policy = ranked([5, 1, 3, 1, 9], **options)
    assert epochs_kept() == epochs
    assert policy.best_model_path == ("" if best is None else kept(f"epoch={best}.ckpt"))


@pytest.mark.parametrize(
    ("epochs", "held"), list(enumerate([[0], [0, 1], [0, 2], [0, 2], [2, 4]], 1))
)
def test_ties_lose_and_nan_is_worst(epochs, held):
    policy = ranked([0.9, math.nan, 0.5, 0.9, 0.5][:epochs], save_top_k=2)
    assert epochs_kept() == held
    assert list(policy.best_k_models) == [kept(f"epoch={epoch}.ckpt") for epoch in held]
    assert policy.best_model_path == kept("epoch=2.ckpt" if epochs > 2 else "epoch=0.ckpt")


def test_nan_blocks_nothing():
    policy = ranked([math.nan, -5, math.nan], mode="max")
    assert (epochs_kept(), policy.best_model_score, policy.kth_value) == ([1], -5, -5)


@pytest.mark.parametrize(
    ("template", "options", "name"),
    [
        (None, {}, "epoch=0-step=2"),
        ("{epoch:02d}-{score:.3f}", {}, "epoch=00-score=0.412"),
        ("{step:03d}_{missing:d}_{score}", {}, "step=002_missing=0_score=0.41234"),
        ("run/{epoch:d}-{score:.1e}", {"auto_insert_metric_name": False}, "run/0-4.1e-01"),
        ("é $HOME {{x}}", {}, "é $HOME {x}"),
    ],
)
def test_names(template, options, name):
    ranked([0.41234], template, **options)
    assert files_in("kept") == [f"{name}.ckpt"]


def test_a_name_that_is_taken_gets_a_version():
    ranked([3, 2, 1], "best", save_top_k=2, save_last=True)
    assert files_in("kept") == ["best-v1.ckpt", "best.ckpt", "last.ckpt"]
    assert epochs_kept() == [1, 2, 2]
    with pytest.warns(UserWarning, match="is not empty"):
        ranked([1], "best", save_last=True)
    assert files_in("kept") == [
        "best-v1.ckpt",
        "best-v2.ckpt",
        "best.ckpt",
        "last-v1.ckpt",
        "last.ckpt",
    ]


@pytest.mark.parametrize(("k", "epochs"), [(0, [1]), (1, [0, 1])])
def test_last_is_always_written(k, epochs):
    assert ranked([1, 2], save_top_k=k, save_last=True).last_model_path == kept("last.ckpt")
    assert epochs_kept() == epochs


def test_last_as_a_link():
    ranked([2, 1, 3], save_last="link")
    assert Path("kept/last.ckpt").readlink() == Path("epoch=1.ckpt")


@pytest.mark.parametrize(
    ("trigger", "steps"),
    [
        ({"every_n_train_steps": 3}, [3, 6]),
        ({"train_time_interval": timedelta(0)}, [1, 2, 3, 4, 5, 6]),
        ({"train_time_interval": timedelta(hours=1)}, []),
    ],
)
def test_triggers(trigger, steps):
    tiny_fit(ModelCheckpoint("kept", "{step}", None, save_top_k=-1, **trigger), max_epochs=3)
    assert files_in("kept") == [f"step={step}.ckpt" for step in steps]


def test_a_missing_metric():
    with pytest.raises(ValueError, match=r"'accuracy'.*val_loss"):
        tiny_fit(ModelCheckpoint(monitor="accuracy"))
    with pytest.warns(UserWarning, match="'val_loss'"):
        tiny_fit(ModelCheckpoint("kept"), validation=False)
    assert files_in("kept") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"save_top_k": -2}, "must be -1 or more"),
        ({"save_top_k": 2, "monitor": None}, "needs a monitor"),
        ({"mode": "best"}, "mode must be"),
        ({"every_n_epochs": 1, "every_n_train_steps": 1}, "at most one"),
        ({"filename": "{epoch"}, "{epoch"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ModelCheckpoint(**options)


@pytest.mark.parametrize("k", [-1, 0, 1, 2])
@pytest.mark.parametrize(
    ("logger", "folder"),
    [
        (True, "root/lightning_logs/version_0"),
        (False, "root"),
        (TensorBoardLogger("logs", version=1), "logs/lightning_logs/version_1"),
        (TensorBoardLogger("logs", "mine", "awesome"), "logs/mine/awesome"),
        (TensorBoardLogger("logs", "", "1"), "logs/1"),
    ],
)
def test_the_default_folder(logger, folder, k):
    policy = ModelCheckpoint(save_top_k=k)
    tiny_fit(policy, logger=logger, default_root_dir="root", max_epochs=3)
    assert policy.dirpath == str(Path(folder, "checkpoints").resolve())
    assert len(files_in(policy.dirpath)) == (3 if k == -1 else k)


def test_versions_follow_the_largest():
    for name in ("version_0", "version_7", "version_x", "other_9"):
        Path("lightning_logs", name).mkdir(parents=True)
    folder = tiny_fit().log_dir
    assert folder.name == "version_8"
    checkpoint, events, hparams = files_in(folder)
    assert (checkpoint, hparams) == ("checkpoints/epoch=0-step=2.ckpt", "hparams.yaml")
    assert events.startswith("events.out.tfevents.")


class Counting(ModelCheckpoint):
    def __init__(self):
        super().__init__("kept", save_top_k=2)
        self.saved, self.has_ended = [], False

    def save_checkpoint(self, trainer, path):
        self.saved.append(Path(path).name)
        super().save_checkpoint(trainer, path)

    def on_train_end(self, trainer):
        super().on_train_end(trainer)
        self.has_ended = True


@pytest.mark.parametrize("module", [pickle, cloudpickle])
def test_a_subclass_pickles(module):
    policy = Counting()
    assert vars(module.loads(module.dumps(policy))) == vars(policy)
    tiny_fit(policy, max_epochs=3)
    assert (len(policy.saved), policy.has_ended) == (3, True)
    assert vars(module.loads(module.dumps(policy))) == vars(policy)


def test_the_ranking_goes_on_after_a_resume():
    scores = Scores(1, 5, 3, 4)
    tiny_fit(ModelCheckpoint("kept", "{epoch}", "score", save_top_k=2), scores, max_epochs=2)
    policy = ModelCheckpoint("kept", "{epoch}", "score", save_top_k=2)
    tiny_fit(policy, scores, max_epochs=4, resume="kept/epoch=1.ckpt")
    assert list(policy.best_k_models.values()) == [1, 3]
    # The file that was resumed is never deleted.
    assert epochs_kept() == [0, 1, 2]


def test_in_another_folder_only_the_best_path_is_restored():
    best = ranked([1]).best_model_path
    policy = ModelCheckpoint("other", monitor="score")
    with pytest.warns(UserWarning, match="the folder was"):
        tiny_fit(policy, resume=best)
    assert (policy.best_model_path, policy.best_k_models) == (best, {})


def test_validations_within_an_epoch_and_at_the_end_are_ranked():
    tiny_fit(ModelCheckpoint("a", "{step}", mode="max"), validate_every_n_steps=1, max_epochs=2)
    tiny_fit(ModelCheckpoint("b", "{step}"), validate_every_n_epochs=5, max_epochs=3)
    tiny_fit(ModelCheckpoint("c", "{step}"), max_steps=3)
    assert [files_in(folder) for folder in "abc"] == [[f"step={n}.ckpt"] for n in (1, 6, 3)]


def test_a_step_is_not_ranked_by_an_older_validation():
    with pytest.warns(UserWarning, match="not validated cannot be ranked"):
        tiny_fit(ModelCheckpoint("kept", every_n_train_steps=3), max_epochs=2)
    assert files_in("kept") == []


def test_a_policy_that_is_used_again_starts_afresh():
    policy = ModelCheckpoint()
    folders = [tiny_fit(policy, max_epochs=epochs).log_dir for epochs in (1, 2)]
    assert [len(files_in(folder / "checkpoints")) for folder in folders] == [1, 1]


def test_early_stopping_pickles():
    stopping = train.EarlyStopping()
    tiny_fit(stopping)
    assert pickle.loads(pickle.dumps(stopping)).best_score == -2
