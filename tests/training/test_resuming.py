"""A run that is resumed equals an unbroken one, and a checkpoint is never half there."""

import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import abele
from abele import nn, optim, train
from fits import Classifier, Scores, X, Y, files_in, quiet_trainer, rewritten, tiny_fit

KEPT = Path(__file__).with_name("kept")


class SaveAt(train.Callback):
    def __init__(self, step):
        self.step = step

    def on_train_batch_end(self, trainer):
        if trainer.progress.step == self.step:
            trainer.save_checkpoint("saved.ckpt")


class TerminateAt(SaveAt):
    def on_train_batch_end(self, trainer):
        if trainer.progress.step == self.step:
            os.kill(os.getpid(), signal.SIGTERM)


def assert_same_run(actual, expected):
    assert actual.trainer.progress == expected.trainer.progress
    for name, array in expected.arrays().items():
        assert actual.arrays()[name].tobytes() == array.tobytes(), name


def chunks(_):
    return zip(np.array_split(X, 7), np.array_split(Y, 7), strict=True)


@pytest.mark.parametrize(
    ("step", "options", "fit"),
    [
        (4, {}, {}),
        (6, {}, {"validate_every_n_steps": 3}),
        (8, {}, {"source": chunks}),
        (7, {"compute_dtype": abele.bfloat16, "accumulate": 2}, {"batch_size": 4}),
        (7, {"shard_state": True, "remote_state": True}, {"batch_size": 4, "replicas": 2}),
    ],
)
def test_bit_for_bit(step, options, fit):
    whole = Classifier(**options).fit(SaveAt(step), max_epochs=3, **fit)
    resumed = Classifier(seed=1, **options).fit(
        max_epochs=3, resume="saved.ckpt", enable_checkpointing=False, **fit
    )
    assert whole.trainer.progress.step == 18
    assert_same_run(resumed, whole)


def test_after_max_steps_and_after_an_epoch():
    whole = Classifier().fit(max_epochs=3, enable_checkpointing=False)
    for limit in ({"max_steps": 4}, {"max_epochs": 2}, {"max_epochs": 3}, {"max_epochs": 3}):
        parted = Classifier().fit(resume_dir="run", **limit)
    assert_same_run(parted, whole)


def test_sigterm_saves_and_exits(capfd):
    with pytest.raises(SystemExit) as stop:
        Classifier().fit(TerminateAt(8), max_epochs=2, resume_dir="run")
    assert stop.value.code == 143
    assert "stopped by SIGTERM after step 8" in capfd.readouterr().err
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert_same_run(
        Classifier(seed=1).fit(max_epochs=2, resume_dir="run"), Classifier().fit(max_epochs=2)
    )


@pytest.mark.parametrize(("replicas", "accumulate"), [(1, 4), (2, 2)])
def test_another_replica_count_goes_on_alike(replicas, accumulate):
    fit = {"max_epochs": 2, "batch_size": 2, "enable_checkpointing": False}
    whole = Classifier(batch_norm=False, shard_state=True).fit(SaveAt(4), replicas=4, **fit)
    other = Classifier(1, batch_norm=False, shard_state=True, accumulate=accumulate)
    other.fit(resume="saved.ckpt", replicas=replicas, **fit)
    for name, array in whole.arrays().items():
        np.testing.assert_allclose(other.arrays()[name], array, atol=1e-5, err_msg=name)


def test_callbacks_and_hyperparameters_are_restored():
    class Counter(train.Callback):
        count = 0

        def on_train_batch_end(self, _):
            self.count += 1

        def state_dict(self):
            return {"count": self.count}

        def load_state_dict(self, state):
            self.count = state["count"]

    def fit(epochs, hyperparameters):
        callbacks = Scores(1, 2, 3, 4, 5), Counter(), train.EarlyStopping("score")
        return tiny_fit(
            *callbacks,
            max_epochs=epochs,
            resume_dir="run",
            validation=False,
            hyperparameters=hyperparameters,
        )

    fit(2, {"a": float("inf"), "b": 1})
    with pytest.warns(UserWarning, match="'b' is not the checkpoint's"):
        trainer = fit(5, {"b": 2})
    assert (trainer.progress.epoch, trainer.callbacks[1].count) == (3, 8)
    assert trainer.hyperparameters == {"a": float("inf"), "b": 2}


def test_a_checkpoint_is_safetensors_and_a_model_loads_it():
    fitted = Classifier().fit(SaveAt(6))
    np.testing.assert_equal(safetensors.numpy.load_file("saved.ckpt"), fitted.arrays())
    other = Classifier(seed=1).model
    other.load("saved.ckpt")
    np.testing.assert_equal(other[0].weight.value, fitted.model[0].weight.value)


def test_what_cannot_be_resumed():
    tiny_fit(train.ModelCheckpoint("kept", "weights", save_weights_only=True), SaveAt(1))
    with pytest.raises(ValueError, match="holds only the weights"):
        tiny_fit(resume="kept/weights.ckpt")
    with pytest.raises(ValueError, match=r"cannot resume from saved\.ckpt: .*missing"):
        Classifier().fit(resume="saved.ckpt")
    with pytest.raises(ValueError, match="no checkpoint to resume from in kept"):
        tiny_fit(resume="kept")
    rewritten("saved.ckpt", lambda metadata: metadata.update({"abele.checkpoint_version": "2"}))
    with pytest.raises(
        ValueError, match="format version 2, but this release reads versions up to 1"
    ):
        tiny_fit(resume="saved.ckpt")


def test_every_cut_and_changed_byte_is_refused():
    tiny_fit(SaveAt(1))
    contents = Path("saved.ckpt").read_bytes()
    for place, byte in enumerate(contents):
        changed = contents[:place] + bytes([byte ^ 1 << place % 8]) + contents[place + 1 :]
        for damaged in (changed, contents[:place]):
            Path("damaged").write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged cannot be read as"):
                train.read_checkpoint("damaged")


def test_a_folder_resumes_from_its_newest_whole_file():
    tiny_fit(train.ModelCheckpoint("kept", "{epoch}", save_top_k=-1), max_epochs=3)
    os.truncate("kept/epoch=2.ckpt", 100)
    with pytest.warns(UserWarning, match="epoch=2.ckpt cannot be read"):
        assert (
            tiny_fit(resume="kept", enable_checkpointing=False).resumed_from.name == "epoch=1.ckpt"
        )


def test_a_full_disk_is_an_error_and_the_old_checkpoint_survives():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    class FillDisk(train.Callback):
        def on_train_epoch_start(self, trainer):
            if trainer.progress.epoch == 1:
                resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))

    policy = train.ModelCheckpoint("kept")
    try:
        with pytest.raises(RuntimeError, match=r"cannot write .*epoch=1.*File too large"):
            tiny_fit(policy, FillDisk(), max_epochs=2, logger=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files_in("kept") == ["epoch=0-step=2.ckpt"]
    assert train.read_checkpoint(policy.best_model_path).arrays["w"] == -2


def test_version_1_still_resumes():
    """`tiny_fit` wrote the file after 3 steps, in its second epoch."""
    shutil.copy(KEPT / "version_1.ckpt", "old.ckpt")
    checkpoint = train.read_checkpoint("old.ckpt")
    assert (checkpoint.arrays["w"], checkpoint.progress.step, checkpoint.progress.epoch) == (
        -3,
        3,
        1,
    )
    assert checkpoint.hyperparameters == {"flag": True, "count": 2, "rate": 0.5, "name": "é"}
    policy, stopping = train.ModelCheckpoint("kept", save_top_k=0), train.EarlyStopping()
    with pytest.warns(UserWarning, match="the folder was"):
        tiny_fit(policy, stopping, resume="old.ckpt", max_epochs=1)
    assert (Path(policy.best_model_path).name, stopping.best_score) == ("epoch=0-step=2.ckpt", -2)
    trainer = tiny_fit(resume="old.ckpt", max_epochs=2, enable_checkpointing=False)
    assert (trainer.metrics["train_loss_epoch"], trainer.metrics["val_loss"]) == (-2.5, -4)


def test_version_1_restores_an_optimizer():
    """`Classifier().fit(max_epochs=1)` wrote the file."""
    path = KEPT / "version_1_adamw.ckpt"
    resumed = Classifier(seed=1).fit(resume=path, max_epochs=1, enable_checkpointing=False)
    np.testing.assert_equal(resumed.arrays(), safetensors.numpy.load_file(path))


class Halving(train.Callback):
    def on_train_batch_end(self, trainer):
        trainer.optimizer.lr /= 2

    on_validation_end = on_train_epoch_end = on_train_batch_end


class TerminateInValidation(train.Callback):
    def on_validation_batch_end(self, trainer):
        if trainer.progress.step == 3 and not trainer.resumed_from:
            os.kill(os.getpid(), signal.SIGTERM)


@pytest.mark.parametrize("cut", [1, 2, 3, 4, "sigterm"])
def test_each_hook_runs_once_wherever_a_run_is_cut(cut):
    options = {"validate_every_n_steps": 3, "validate_every_n_epochs": 2, "max_epochs": 3}
    whole = tiny_fit(Halving(), **options)
    if cut == "sigterm":
        with pytest.raises(train.Stopped):
            tiny_fit(Halving(), TerminateInValidation(), resume_dir="run", **options)
    else:
        tiny_fit(Halving(), resume_dir="run", max_steps=cut, **options)
    resumed = tiny_fit(Halving(), resume_dir="run", **options)
    assert (resumed.model.w.value, resumed.optimizer.lr) == (
        whole.model.w.value,
        whole.optimizer.lr,
    )


def test_a_resumed_run_heeds_new_rates():
    def fit(lr, epochs):
        model = nn.Linear(1, 1)
        model.load({"weight": [[0.0]], "bias": [0.0]})
        optimizer = optim.SGD(model, lr, groups=[optim.Group("bias", 1)])
        quiet_trainer(resume_dir="run", max_epochs=epochs).fit(
            model, optimizer, model, train.Data(np.ones(1), 1)
        )
        return model.weight.value.item(), model.bias.value.item()

    assert (fit(1, 1), fit(0.25, 2)) == ((-1, -1), (-1.25, -2))


def test_another_optimizers_checkpoint_is_refused():
    other = Classifier().fit(SaveAt(1))
    other.optimizer = optim.SGD(other.model)
    with pytest.raises(ValueError, match="written by another optimizer"):
        other.fit(resume="saved.ckpt")


def test_a_forked_worker_still_dies_of_sigterm():
    class Forking(train.Callback):
        def on_fit_start(self, _):
            child = os.fork()
            if child == 0:
                signal.raise_signal(signal.SIGTERM)
                os._exit(0)
            self.status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert tiny_fit(Forking(), resume_dir="run").callbacks[0].status == -signal.SIGTERM
