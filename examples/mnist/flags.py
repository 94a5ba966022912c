"""The command lines. Parsing ends the process after --help, and with status 2 after a mistake."""

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

# Where Debian's dataset-fashion-mnist puts its files.
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def parse_flags() -> argparse.Namespace:
    return _training_parser("Trains a two-layer network on MNIST, and tests it.").parse_args()


def parse_rts_flags() -> argparse.Namespace:
    parser = _training_parser("Trains a two-layer network on MNIST, on several replicas.")
    add = parser.add_argument
    add(
        "--replication-factor",
        type=_whole_number(1, 1024),
        default=1,
        help="the number of replicas, each of which takes a batch in every step",
    )
    add("--rts", action="store_true", help="shard the two weight matrices over the replicas")
    add("--test", action="store_true", help="test the network after training")
    add(
        "--ipu",
        dest="device",
        action="store_const",
        const="ipu_hw",
        default=argparse.SUPPRESS,
        help="short for --device ipu_hw",
    )
    add("--weights", type=Path, help="write the trained W0, b0, W1 and b1 to this file")
    return parser.parse_args()


def parse_export_flags() -> argparse.Namespace:
    parser = _shared_parser("Exports the network and its data, for examples/deploy.")
    parser.add_argument("folder", type=Path, help="gets mnist.abele and batches.safetensors")
    parser.add_argument("--target", help="such as x86-64-v3 or sm_90; without it, this machine")
    return parser.parse_args()


def parse_trainer_flags() -> argparse.Namespace:
    """A job gives each flag a value, and names its folders in the environment."""
    parser = argparse.ArgumentParser(
        description="Trains on MNIST with the Trainer.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add, count = parser.add_argument, _whole_number(1, 2**31 - 1)
    add("--batch-size", "--batch_size", type=count, default=64, help="for each replica")
    add("--epochs", type=count, default=1, help="passes over the training set")
    add("--lr", type=_rate, default=0.002, help="the learning rate")
    add("--amp", type=_truth, nargs="?", const=True, default=False, help="multiply in bfloat16")
    add("--backend", choices=("gloo", "nccl"), help="short for --device cpu or cuda")
    add("--device", help="cpu, cuda, cuda:N or reference")
    data = os.environ.get("SM_CHANNEL_TRAINING") or FASHION_MNIST
    add("--datasets-dir", "--datasets_dir", type=Path, default=data, help="has the IDX files")
    model = os.environ.get("SM_MODEL_DIR") or "."
    add("--model-dir", "--model_dir", type=Path, default=model, help="gets model.safetensors")
    flags = parser.parse_args()
    flags.device = flags.device or ("cuda" if flags.backend == "nccl" else "cpu")
    return flags


def _training_parser(description: str) -> argparse.ArgumentParser:
    parser = _shared_parser(description)
    add = parser.add_argument
    add(
        "--epochs", type=_whole_number(1, 2**31 - 1), default=1, help="passes over the training set"
    )
    add("--losses", type=Path, help="write the loss of each step to this file")
    return parser


def _shared_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    count = _whole_number(1, 2**31 - 1)
    add = parser.add_argument
    add("--batch-size", type=count, default=8, help="samples in a training step")
    add("--test-batch-size", type=count, default=80, help="samples in a test step")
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
    add("--device", default="cpu", help="where to run: cpu, cuda, cuda:N or reference")
    return parser


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        with suppress(ValueError):
            if least <= int(text) <= most:
                return int(text)
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} to {most}")

    return parse


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"'{text}' is neither True nor False")
    return text.lower() == "true"


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= float(np.finfo(np.float32).max):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number that float32 can hold")
