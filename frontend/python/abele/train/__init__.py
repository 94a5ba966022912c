"""The Trainer, with its data, callbacks and checkpoints."""

from abele.train._callbacks import Callback, EarlyStopping
from abele.train._checkpoints import Checkpoint, ModelCheckpoint, Progress, read_checkpoint
from abele.train._data import Data
from abele.train._trainer import SessionOptions, Stopped, TensorBoardLogger, Trainer

__all__ = [
    "Callback",
    "Checkpoint",
    "Data",
    "EarlyStopping",
    "ModelCheckpoint",
    "Progress",
    "SessionOptions",
    "Stopped",
    "TensorBoardLogger",
    "Trainer",
    "read_checkpoint",
]
