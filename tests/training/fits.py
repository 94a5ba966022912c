"""Small fits for the Trainer's tests."""

from pathlib import Path

import numpy as np

import abele
from abele import nn, ops, optim, train

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 4)).astype(np.float32)
Y = RNG.integers(3, size=50)


def quiet_trainer(*callbacks, **options):
    return train.Trainer(**{"callbacks": callbacks, "progress_bar": False, **options})


class Scores(train.Callback):
    """Logs the given "score" for each epoch."""

    def __init__(self, *scores):
        self.scores = scores

    def on_train_epoch_end(self, trainer):
        trainer.log("score", self.scores[trainer.progress.epoch])


def tiny_fit(*callbacks, validation=True, resume=None, **options):
    """Two steps make an epoch, and the loss falls by 1 in each. Gives the Trainer."""
    model = nn.Module()
    model.w = nn.Parameter(0.0)
    data = train.Data(np.ones(2), 1)
    trainer = quiet_trainer(*callbacks, **{"device": "reference", **options})
    trainer.fit(
        model,
        optim.SGD(model, 1),
        lambda x: x * model.w,
        data,
        data if validation else None,
        resume,
    )
    return trainer


class Classifier:
    """All that a resume must restore: dropout, a shuffle, moments, a schedule and a loss scale."""

    def __init__(self, seed=0, batch_norm=True, **options):
        nn.manual_seed(seed)
        norm = nn.BatchNorm(8) if batch_norm else nn.LayerNorm(8)
        self.model = nn.Sequential(
            nn.Linear(4, 8), norm, ops.relu, nn.Dropout(0.3), nn.Linear(8, 3)
        )
        scaling = optim.LossScaling(4, growth_interval=3)
        self.optimizer = optim.AdamW(
            self.model, 0.05, schedule=optim.cosine(20, 3), loss_scaling=scaling, **options
        )

    def loss(self, x, y):
        return ops.cross_entropy(self.model(x), y)

    def fit(self, *callbacks, source=(X, Y), batch_size=8, resume=None, **options):
        self.trainer = quiet_trainer(*callbacks, **options)
        data = train.Data(source, batch_size, shuffle=True, shuffle_buffer=16)
        self.metrics = self.trainer.fit(
            self.model, self.optimizer, self.loss, data, train.Data((X, Y), 20), resume
        )
        return self

    def arrays(self):
        modules = self.model, self.optimizer.state
        return {
            name: p.value for module in modules for name, p in module.parameters_and_state().items()
        }


def files_in(folder):
    return sorted(
        str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()
    )


def rewritten(path, change):
    file = abele.load_tensors(path)
    metadata = dict(file.metadata)
    change(metadata)
    abele.save_tensors(path, file, metadata)
