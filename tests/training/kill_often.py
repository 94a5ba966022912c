"""Kills a run that saves in every step, 100 times. Prints how often a save was under way."""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np

from abele import nn, ops, optim, train


class Ready(train.Callback):
    def on_train_batch_end(self, _):
        if any(Path("kept").glob("*.ckpt")):
            os.write(theirs, b".")


def fit():
    model = nn.Module()
    model.w = nn.Parameter(np.zeros(200_000))
    policy = train.ModelCheckpoint("kept", monitor=None, every_n_train_steps=1, save_last=True)
    trainer = train.Trainer(
        max_epochs=10**9,
        callbacks=[Ready(), policy],
        logger=False,
        progress_bar=False,
        device="reference",
    )
    trainer.fit(
        model,
        optim.SGD(model, 1),
        lambda _: ops.sum(model.w),
        train.Data(np.ones(9), 1),
        resume=newest,
    )


newest, cut_saves = None, 0
for _ in range(100):
    ours, theirs = os.pipe()
    child = os.fork()
    if child == 0:
        fit()
    os.close(theirs)
    assert os.read(ours, 1)
    time.sleep(random.uniform(0, 0.02))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(ours)
    files = {path: train.read_checkpoint(path) for path in Path("kept").glob("*.ckpt")}
    assert files
    for checkpoint in files.values():
        assert (checkpoint.arrays["w"] == -checkpoint.progress.step).all()
    newest = max(files, key=lambda path: files[path].progress.step).rename("resumed.ckpt")
    cut_saves += any(Path("kept").glob(".*"))
    for path in Path("kept").iterdir():
        path.unlink()
print(cut_saves)
