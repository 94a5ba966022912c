"""The host's side of training and testing. A step takes one batch for each replica."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

import abele
from dataset import Dataset, whole_batches
from flags import FASHION_MNIST
from generator import Generator
from idx import FileError
from network import Evaluation, Training
from progress import progress


def load_datasets(flags: argparse.Namespace, replicas: int = 1) -> tuple[Dataset, Dataset]:
    """The training set and the test set."""
    if flags.datasets_dir is None:
        print(f"no --datasets-dir given: using Debian's dataset-fashion-mnist in {FASHION_MNIST}")
    folder = flags.datasets_dir or FASHION_MNIST
    training_step, test_step = replicas * flags.batch_size, replicas * flags.test_batch_size
    limit = flags.limit_nbatches and flags.limit_nbatches * (training_step + test_step)
    return Dataset(folder, "train", training_step, limit), Dataset(folder, "t10k", test_step, limit)


def train(
    session: abele.Session,
    training: Training,
    dataset: Dataset,
    generator: Generator,
    flags: argparse.Namespace,
) -> None:
    """Runs the epochs, and prints a line for each."""
    if flags.losses:
        write_numbers(flags.losses, [], "w")
    for epoch in range(1, flags.epochs + 1):
        steps = _steps(session, training.images, generator.permutation(len(dataset)))
        losses: list[float] = []
        for samples in progress("training", steps):
            outputs = session.run(
                {training.images: dataset.images(samples), training.labels: dataset.labels(samples)}
            )
            losses += outputs[training.loss].ravel().tolist()
        print(f"epoch {epoch}: {len(steps)} steps, mean loss {fmean(losses):.4f}", flush=True)
        if flags.losses:
            write_numbers(flags.losses, losses, "a")


def test(session: abele.Session, evaluation: Evaluation, dataset: Dataset) -> None:
    """Prints the share of the samples in whole steps whose label gets the highest score."""
    steps = _steps(session, evaluation.images, np.arange(len(dataset)))
    correct = 0
    for samples in progress("testing", steps):
        inputs = {evaluation.images: dataset.images(samples)}
        scores = session.run(inputs, program=evaluation.program)[evaluation.scores]
        correct += int(np.sum(scores.argmax(axis=-1) == dataset.labels(samples)))
    print(f"test accuracy: {100 * (correct / steps.size):.2f}%")


def write_numbers(path: Path, numbers: Iterable[float], mode: str) -> None:
    """One to a line. Raises FileError if that fails."""
    try:
        with path.open(mode) as file:
            file.writelines(f"{number:.9g}\n" for number in numbers)
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from None


@contextmanager
def errors_reported(program: str) -> Iterator[None]:
    """Ends the process with a line, not a traceback, for what the user can put right."""
    try:
        yield
    except (FileError, OSError, ValueError, RuntimeError, MemoryError) as error:
        sys.exit(f"{program}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _steps(
    session: abele.Session, images: abele.HostToDeviceStream, order: NDArray[np.intp]
) -> NDArray[np.intp]:
    """The samples of each step. Host arrays have an axis of replicas, unless there is only one."""
    replicas, batch_size = session.ir.replication_factor, images.shape[0]
    steps = whole_batches(order, replicas * batch_size)
    return steps if replicas == 1 else steps.reshape(-1, replicas, batch_size)
