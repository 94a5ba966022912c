"""The loop: its data, validation, callbacks and logs."""

import contextlib
import gc
import itertools
import os
import pty
import signal
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import abele
from abele import nn, ops, optim, train
from fits import Classifier, Scores, X, Y, files_in, quiet_trainer, tiny_fit


class Recorder(train.Callback):
    def __init__(self):
        self.steps = []

    def on_train_batch_end(self, trainer):
        self.steps.append(trainer.metrics)


def samples_seen(source, batch_size, epochs=1, accumulate=1, replicas=1, **options):
    """The samples are 0 to 19. Gives the set of those in each step."""
    model, recorder = nn.Module(), Recorder()
    model.w = nn.Parameter(0.0)

    def objective(x):
        return {
            "loss": model.w * 0,
            "bits": ops.sum(2.0 ** ops.cast(x, abele.float32)) * (accumulate * replicas),
        }

    trainer = quiet_trainer(recorder, max_epochs=epochs, replicas=replicas)
    trainer.fit(
        model,
        optim.SGD(model, accumulate=accumulate),
        objective,
        train.Data(source, batch_size, **options),
    )
    return [{i for i in range(20) if round(step["train_bits"]) >> i & 1} for step in recorder.steps]


SOURCES = {
    "array": np.arange(20),
    "strided": (np.arange(20).repeat(2)[::2],),
    "chunks": [(chunk,) for chunk in np.split(np.arange(20), [1, 1, 8, 19])],
    "function": lambda _: (np.int16([i]) for i in range(20)),
}


@pytest.mark.parametrize("prefetch", [False, True])
@pytest.mark.parametrize("source", SOURCES)
def test_samples_come_in_order_and_the_rest_is_left_out(source, prefetch):
    steps = samples_seen(SOURCES[source], 6, epochs=2, prefetch=prefetch)
    assert steps == 2 * [set(range(start, start + 6)) for start in (0, 6, 12)]


@pytest.mark.parametrize("source", ["array", "chunks"])
def test_each_epoch_is_shuffled_anew_and_split_among_replicas(source):
    options = {"epochs": 2, "shuffle": True, "shuffle_buffer": 10}
    steps = samples_seen(SOURCES[source], 4, **options)
    assert set.union(*steps[:5]) == set.union(*steps[5:]) == set(range(20))
    assert steps[:5] != steps[5:]
    assert samples_seen(SOURCES[source], 1, accumulate=2, replicas=2, **options) == steps
    assert samples_seen(SOURCES[source], 4, seed=1, **options) != steps


@pytest.mark.parametrize("replicas", [1, 3])
@pytest.mark.parametrize("samples", [1, 7, 12, 23])
@pytest.mark.parametrize("is_iterated", [False, True])
def test_validation_counts_every_sample_once(replicas, samples, is_iterated):
    values = np.arange(1, samples + 1, dtype=np.float32) ** 2
    data = train.Data((lambda _: [values]) if is_iterated else values, 4)
    figures = quiet_trainer(replicas=replicas).validate(lambda x: {"mean": x}, data)
    assert figures == {"mean": pytest.approx(values.mean())}


def test_validation_evaluates_the_trained_weights():
    fitted = Classifier().fit(max_epochs=3)
    scores = abele.jit(fitted.model, "reference")(X).astype(np.float64)
    loss = np.mean(np.log(np.exp(scores).sum(1)) - scores[np.arange(len(Y)), Y])
    assert fitted.metrics["val_loss"] == pytest.approx(loss, rel=1e-5)


def test_the_order_of_hooks():
    calls = []
    spy = train.Callback()
    for name in (name for name in vars(train.Callback) if name.startswith("on_")):
        setattr(
            spy,
            name,
            lambda trainer, name=name: calls.append(f"{name[3:]} {trainer.progress.step}"),
        )
    tiny_fit(spy, max_steps=3)
    assert calls == [
        *("fit_start 0", "train_epoch_start 0", "train_batch_end 1", "train_batch_end 2"),
        *("validation_batch_end 2", "validation_batch_end 2", "validation_end 2"),
        *("train_epoch_end 2", "train_epoch_start 2", "train_batch_end 3", "train_end 3"),
    ]


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 2),
        ({"max_epochs": 0}, 0),
        ({"max_steps": 5}, 5),
        ({"max_steps": 5, "max_epochs": 2}, 4),
    ],
)
def test_limits(options, steps):
    assert tiny_fit(**options).progress.step == steps


def test_early_stopping():
    stopping = train.EarlyStopping("score", patience=2, min_delta=0.1)
    trainer = tiny_fit(Scores(3, 4, 2, 1.95, 2, 0), stopping, max_epochs=6, validation=False)
    assert (trainer.progress.epoch, stopping.best_score, stopping.wait_count) == (4, 2, 2)


def test_a_callback_may_change_the_rate_and_the_weights():
    model = nn.Module()
    model.w = nn.Parameter(0.0)
    optimizer = optim.SGD(model, 1)

    class Meddler(train.Callback):
        def on_train_batch_end(self, trainer):
            optimizer.lr *= 2
            model.w.value = model.w.value - 100 * trainer.progress.step

    quiet_trainer(Meddler()).fit(model, optimizer, lambda x: x * model.w, train.Data(np.ones(3), 1))
    assert model.w.value == -607


def test_tensorboard_reads_the_log():
    given = {"lr": 1e-5, "wide": True, "name": 'a: "é"\n\x85', "n": np.int32(3), "sizes": [1, 2]}
    trainer = tiny_fit(Scores(0, 0.5), max_epochs=2, log_every_n_steps=1, hyperparameters=given)
    events = EventAccumulator(str(trainer.log_dir)).Reload()
    logged = {
        tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]
    }
    assert logged == {
        "train_loss": [(1, 0), (2, -1), (3, -2), (4, -3)],
        "lr": [(1, 1), (2, 1), (3, 1), (4, 1)],
        "train_loss_epoch": [(2, -0.5), (4, -2.5)],
        "val_loss": [(2, -2), (4, -4)],
        "score": [(2, 0), (4, 0.5)],
    }
    assert yaml.safe_load((trainer.log_dir / "hparams.yaml").read_text()) == {
        **given,
        "sizes": "[1, 2]",
    }


def test_the_progress_bar(capfd):
    tiny_fit(max_epochs=2, progress_bar=True)
    first, second = capfd.readouterr().err.splitlines()
    assert first.startswith("epoch 0 [####################] 2/2")
    assert second.endswith("train_loss_epoch -2.5  val_loss -4")


def test_on_a_terminal_the_bar_is_redrawn():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", "import fits; fits.tiny_fit(progress_bar=True)"]
    subprocess.run(
        command,
        stderr=theirs,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
    assert os.read(ours, 1000).startswith(b"\r\033[Kepoch 0 [##########          ] 1/2")
    os.close(ours)
    os.close(theirs)


def test_nothing_is_written_unless_asked_for():
    tiny_fit(logger=False, enable_checkpointing=False)
    assert files_in(".") == []


def failing_chunks(_):
    yield np.arange(4)
    raise KeyError("no such shard")


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (np.arange(3), ValueError, "does not fill one step, which takes 4 samples"),
        (lambda _: [np.arange(3)], ValueError, "does not fill one step"),
        (lambda _: [], ValueError, "gave nothing in epoch 0"),
        ((np.arange(8), np.arange(9)), ValueError, "must count the same samples"),
        (lambda _: [np.ones((4, 1)), np.ones((4, 2))], ValueError, "item 1 .* shapes are static"),
        (lambda _: [{"x": 1}], TypeError, "each item must be an array"),
        (iter([np.arange(4)]), ValueError, "can be read only once"),
        (failing_chunks, KeyError, "no such shard"),
        ("data.csv", TypeError, "not str"),
    ],
)
def test_bad_data(source, error, message):
    with pytest.raises(error, match=message):
        samples_seen(source, 4, epochs=2)


def test_a_signal_handler_can_end_an_endless_fit():
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            samples_seen(lambda _: itertools.repeat(np.arange(4)), 4)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_a_callback_that_keeps_its_trainer_is_collected():
    class Keeper(train.Callback):
        def on_fit_start(self, trainer):
            self.trainer = trainer

    gone = weakref.ref(tiny_fit(Keeper()))
    gc.collect()
    assert gone() is None


def test_the_step_can_be_exported():
    fitted = Classifier().fit()
    fitted.trainer.session.save("step.abele")
    other = Classifier(seed=1).model
    other.load("step.abele")
    np.testing.assert_equal(other[0].weight.value, fitted.model[0].weight.value)


def test_a_parameter_outside_the_model_is_refused():
    model = nn.Linear(4, 4)
    model.hidden = []
    model.hidden.append(nn.Linear(4, 1))
    fit = (model, optim.SGD(model), lambda x: ops.mean(model.hidden[0](model(x))), train.Data(X))
    with pytest.raises(ValueError, match=r"uses 'weight', float32\[1,4\], which the model"):
        quiet_trainer().fit(*fit)
    model.hidden[0].freeze()
    quiet_trainer().fit(*fit)


def test_freezing_in_a_callback_is_refused():
    class Freezer(train.Callback):
        def on_train_batch_end(self, trainer):
            trainer.model.freeze()

    with pytest.raises(ValueError, match="'w' was frozen after"):
        tiny_fit(Freezer())


def test_a_misspelt_hook_draws_a_warning():
    class Misspelt(train.Callback):
        def on_epoch_end(self, _):
            pass

    with pytest.warns(UserWarning, match="on_epoch_end is no hook"):
        quiet_trainer(Misspelt())


@pytest.mark.parametrize("ending", ["max_steps", "sigterm"])
def test_an_iterator_that_blocks_does_not_hold_a_fit(ending):
    release = threading.Event()

    def chunks(_):
        yield np.ones(2)
        if ending == "sigterm":
            release.wait(0.5)
            os.kill(os.getpid(), signal.SIGTERM)
        release.wait()

    model = nn.Linear(1, 1)
    trainer = quiet_trainer(
        max_steps=2 if ending == "max_steps" else 9, resume_dir="run", device="reference"
    )
    with pytest.raises(train.Stopped) if ending == "sigterm" else contextlib.nullcontext():
        trainer.fit(model, optim.SGD(model), model, train.Data(chunks, 1))
    release.set()
    assert train.read_checkpoint("run/resume.ckpt").progress.step == 2
