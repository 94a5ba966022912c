"""The command line of mnist.py."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

# Where Debian's dataset-fashion-mnist puts its files.
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def parse_flags() -> argparse.Namespace:
    """Ends the process after --help, and with status 2 after a mistake."""
    parser = argparse.ArgumentParser(
        description="Trains a two-layer network on MNIST, and tests it.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    count = _whole_number(1, 2**31 - 1)
    add = parser.add_argument
    add("--batch-size", type=count, default=8, help="samples in a training step")
    add("--test-batch-size", type=count, default=80, help="samples in a test step")
    add("--epochs", type=count, default=1, help="passes over the training set")
    add("--lr", type=_rate, default=0.005, help="the learning rate")
    add(
        "--limit-nbatches",
        type=count,
        help="keep this many times (batch size + test batch size) samples of each set",
    )
    add(
        "--datasets-dir",
        type=Path,
        help="the folder of the IDX files, or of MNIST/raw; without it, Debian's Fashion-MNIST",
    )
    add(
        "--seed",
        type=_whole_number(0, 2**63 - 1),
        default=0,
        help="decides the first weights and the order of the samples",
    )
    add("--device", default="cpu", help="where to run: cpu, or reference for the interpreter")
    add("--losses", type=Path, help="write the loss of each step to this file")
    return parser.parse_args()


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        with suppress(ValueError):
            if least <= int(text) <= most:
                return int(text)
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} to {most}")

    return parse


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= float(np.finfo(np.float32).max):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number that float32 can hold")
