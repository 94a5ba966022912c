"""Exports the untrained network of mnist.py, with its data, for examples/deploy to train."""

import argparse

import numpy as np

import abele
from dataset import whole_batches
from flags import parse_export_flags
from generator import Generator
from loops import errors_reported, load_datasets
from mnist import build


def export(flags: argparse.Namespace) -> None:
    training_set, test_set = load_datasets(flags)
    generator = Generator(flags.seed)
    ir, _, _ = build(flags, generator)
    flags.folder.mkdir(parents=True, exist_ok=True)

    # Detached, it can compile for a CPU or a GPU that this machine lacks.
    session = abele.Session(ir, device=flags.device, target=flags.target, attach=False)
    session.save(flags.folder / "mnist.abele")

    training = whole_batches(generator.permutation(len(training_set)), flags.batch_size)
    test = whole_batches(np.arange(len(test_set)), flags.test_batch_size)
    batches = {
        "images": training_set.images(training),
        "labels": training_set.labels(training),
        "test_images": test_set.images(test),
        "test_labels": test_set.labels(test),
    }
    abele.save_tensors(flags.folder / "batches.safetensors", batches)


if __name__ == "__main__":
    with errors_reported("export"):
        export(parse_export_flags())
