"""Writes Fashion-MNIST as train.py reads it: a CSV with captions, and a folder for each class."""

import argparse
import csv
import random
import sys
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).resolve().parents[1] / "mnist"))
from idx import FileError, read_idx

CLASSES = (
    *("t-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
CAPTIONS = ("a photo of a {}.", "a picture of a {}.", "a {}.", "this is a {}", "{}, in grey")


def write_images(source: Path, part: str, folder: Path) -> list[tuple[Path, str]]:
    """Each file, with the name of its class."""
    images = read_idx(source / f"{part}-images-idx3-ubyte.gz", (28, 28))
    labels = read_idx(source / f"{part}-labels-idx1-ubyte.gz", ())
    for name in CLASSES:
        (folder / name).mkdir(parents=True, exist_ok=True)
    files = [(folder / CLASSES[c] / f"{i}.png", CLASSES[c]) for i, c in enumerate(labels)]
    for image, (path, _) in zip(images, files, strict=True):
        Image.fromarray(image).save(path)
    return files


def write_fashion(source: Path, folder: Path) -> None:
    write_images(source, "t10k", folder / "test")
    files, draw = write_images(source, "train", folder / "train"), random.Random(0)
    rows = [(path.relative_to(folder), draw.choice(CAPTIONS).format(name)) for path, name in files]
    with (folder / "train.csv").open("w", newline="") as table:
        csv.writer(table, delimiter="\t").writerows([("filepath", "title"), *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets-dir", type=Path, default="/usr/share/datasets/fashion-mnist")
    flags = parser.parse_args()
    try:
        write_fashion(flags.datasets_dir, flags.folder)
    except (FileError, OSError) as error:
        sys.exit(f"make_fashion: {error}")
