"""Finds, checks and batches the MNIST data."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from idx import FileError, read_idx

SIDE = 28
PIXELS = SIDE * SIDE
CLASSES = 10

# The statistics of MNIST's pixels, on a scale of 0 to 1.
_MEAN = 0.1307
_DEVIATION = 0.3081


class Dataset:
    """Labelled images."""

    def __init__(self, folder: Path, name: str, batch_size: int, limit: int | None) -> None:
        """Reads the set `name`, "train" or "t10k", from `folder` or its subfolder MNIST/raw.

        Keeps the first `limit` samples. Raises FileError if a file is bad or they fill no batch.
        """
        images_path = _find_file(folder, f"{name}-images-idx3-ubyte")
        labels_path = _find_file(folder, f"{name}-labels-idx1-ubyte")
        images = read_idx(images_path, (SIDE, SIDE))
        labels = read_idx(labels_path, ())

        if len(labels) != len(images):
            raise FileError(
                labels_path,
                f"it holds {len(labels)} labels, but {images_path} holds {len(images)} images",
            )
        if (labels >= CLASSES).any():
            stray = np.argmax(labels >= CLASSES)
            raise FileError(
                labels_path,
                f"the label of sample {stray} is {labels[stray]}, not one of 0 to {CLASSES - 1}",
            )
        if len(images) < batch_size:
            raise FileError(
                images_path, f"its {len(images)} images do not fill a batch of {batch_size}"
            )

        self._images = images[:limit]
        self._labels = labels[:limit].astype(np.int32)

    def __len__(self) -> int:
        return len(self._labels)

    def images(self, samples: NDArray[np.intp]) -> NDArray[np.float32]:
        """The normalised pixels of `samples`."""
        return ((self._images[samples] / np.float32(255) - _MEAN) / _DEVIATION).astype(np.float32)

    def labels(self, samples: NDArray[np.intp]) -> NDArray[np.int32]:
        return self._labels[samples]


def load_arrays(folder: Path, name: str) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """A whole set: a row of normalised pixels for each sample, and the labels."""
    dataset = Dataset(folder, name, 1, None)
    samples = np.arange(len(dataset))
    return dataset.images(samples).reshape(-1, PIXELS), dataset.labels(samples)


def whole_batches(order: NDArray[np.intp], batch_size: int) -> NDArray[np.intp]:
    """Cuts `order` into rows of `batch_size`, and drops what is left over."""
    return order[: len(order) - len(order) % batch_size].reshape(-1, batch_size)


def _find_file(folder: Path, name: str) -> Path:
    for place in (folder, folder / "MNIST" / "raw"):
        for path in (place / name, place / f"{name}.gz"):
            if path.exists():
                return path
    raise FileError(folder / name, "no such file, with or without .gz, here or under MNIST/raw")
