"""The MNIST example's files, flags and terminal."""

import gzip
import os
import struct

import numpy as np
import pytest

TRAIN_IMAGES = "train-images-idx3-ubyte"
TRAIN_LABELS = "train-labels-idx1-ubyte"
TEST_IMAGES = "t10k-images-idx3-ubyte"
TEST_LABELS = "t10k-labels-idx1-ubyte"

COUNT = 80
PIXELS = np.random.default_rng(0).bytes(COUNT * 28 * 28)
DIGITS = bytes(range(10)) * (COUNT // 10)


def idx(shape, data):
    return struct.pack(f">{1 + len(shape)}I", 0x800 + len(shape), *shape) + data


def flip(data, position):
    damaged = bytearray(data)
    damaged[position] ^= 0xFF
    return bytes(damaged)


IMAGES = idx((COUNT, 28, 28), PIXELS)
LABELS = idx((COUNT,), DIGITS)
GZIPPED_IMAGES = gzip.compress(IMAGES)


def write_files(folder, encode=bytes, suffix=""):
    folder.mkdir(parents=True)
    files = {TRAIN_IMAGES: IMAGES, TRAIN_LABELS: LABELS, TEST_IMAGES: IMAGES, TEST_LABELS: LABELS}
    for name, content in files.items():
        (folder / (name + suffix)).write_bytes(encode(content))


@pytest.fixture
def folder(tmp_path):
    """Good files, in a folder with an awkward name."""
    path = tmp_path / "my {data} 100%s é"
    write_files(path)
    return path


def assert_fails(result, message):
    assert (result.returncode, result.stdout, result.stderr) == (1, "", f"mnist: {message}\n")


def test_every_layout_gives_the_same_run(mnist, folder, tmp_path):
    expected = mnist("--datasets-dir", folder)
    assert expected.stdout.startswith("epoch 1: 10 steps"), expected.stderr

    def two_members(content):
        return gzip.compress(content[:6]) + gzip.compress(content[6:])

    layouts = {
        "gzipped": (".", gzip.compress, ".gz"),
        "nested": ("MNIST/raw", bytes, ""),
        "nested, in two gzip members": ("MNIST/raw", two_members, ".gz"),
        "gzipped without the suffix": (".", gzip.compress, ""),
        "plain with the suffix": (".", bytes, ".gz"),
    }
    for name, (subfolder, encode, suffix) in layouts.items():
        write_files(tmp_path / name / subfolder, encode, suffix)
        assert mnist("--datasets-dir", tmp_path / name).stdout == expected.stdout, name


def size_fault(fault, found, promised):
    return f"the file is {fault}: it holds {found} bytes of data, its header promises {promised}"


BAD_FILES = {
    "empty": (TRAIN_IMAGES, b"", "the file is empty"),
    "empty gzip": (TEST_LABELS, gzip.compress(b""), "the file is empty"),
    "cut header": (TRAIN_IMAGES, IMAGES[:10], "the file is cut short in its header"),
    "cut data": (TEST_IMAGES, IMAGES[:-1], size_fault("cut short", 62719, 62720)),
    "cut gzip": (TRAIN_IMAGES, GZIPPED_IMAGES[:30000], "the gzip data is cut short"),
    "cut gzip trailer": (TRAIN_IMAGES, GZIPPED_IMAGES[:-2], "the gzip data is cut short"),
    "corrupt gzip block": (TRAIN_IMAGES, flip(GZIPPED_IMAGES, 10), "the gzip data is corrupt"),
    "wrong checksum": (TRAIN_IMAGES, flip(GZIPPED_IMAGES, 30000), "the gzip data is corrupt"),
    "too long": (TRAIN_LABELS, LABELS + b"\0", size_fault("too long", 81, 80)),
    "huge count": (
        TRAIN_IMAGES,
        idx((2**32 - 1, 28, 28), PIXELS),
        size_fault("cut short", 62720, (2**32 - 1) * 784),
    ),
    "labels for images": (TRAIN_IMAGES, LABELS, "the magic number is 0x00000801, not 0x00000803"),
    "web page": (TEST_LABELS, b"<html></html>", "the magic number is 0x3c68746d, not 0x00000801"),
    "image size": (TEST_IMAGES, idx((COUNT, 14, 56), PIXELS), "its items are 14x56, not 28x28"),
    "stray label": (
        TRAIN_LABELS,
        LABELS[:-1] + b"\x0a",
        "the label of sample 79 is 10, not one of 0 to 9",
    ),
}


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(mnist, folder, name, content, cause):
    (folder / name).write_bytes(content)
    assert_fails(mnist("--datasets-dir", folder), f"{folder / name}: {cause}")


def test_a_missing_file(mnist, folder):
    path = folder / TEST_LABELS
    path.unlink()
    cause = "no such file, with or without .gz, here or under MNIST/raw"
    assert_fails(mnist("--datasets-dir", folder), f"{path}: {cause}")


def test_a_folder_in_place_of_a_file(mnist, folder):
    path = folder / TRAIN_LABELS
    path.unlink()
    path.mkdir()
    assert_fails(mnist("--datasets-dir", folder), f"{path}: Is a directory")


def test_counts_that_differ(mnist, folder):
    (folder / TRAIN_LABELS).write_bytes(idx((79,), DIGITS[:79]))
    cause = f"it holds 79 labels, but {folder / TRAIN_IMAGES} holds 80 images"
    assert_fails(mnist("--datasets-dir", folder), f"{folder / TRAIN_LABELS}: {cause}")


@pytest.mark.parametrize(
    ("flag", "name"), [("--batch-size", TRAIN_IMAGES), ("--test-batch-size", TEST_IMAGES)]
)
def test_fewer_samples_than_a_batch(mnist, folder, flag, name):
    result = mnist("--datasets-dir", folder, flag, 81)
    assert_fails(result, f"{folder / name}: its 80 images do not fill a batch of 81")


def test_an_unwritable_losses_file_is_reported_before_training(mnist, folder):
    path = folder / "absent" / "losses"
    result = mnist("--datasets-dir", folder, "--losses", path)
    assert_fails(result, f"{path}: No such file or directory")


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--batch-size", "0"),
        ("--test-batch-size", "-3"),
        ("--epochs", "1.5"),
        ("--limit-nbatches", "9" * 30),
        ("--seed", "-1"),
        ("--lr", "nan"),
        ("--lr", "1e39"),
    ],
)
def test_a_bad_flag_is_named_with_its_value(mnist, flag, value):
    result = mnist(f"{flag}={value}")
    assert result.returncode == 2
    assert f"{flag}: '{value}' is not a" in result.stderr


def test_an_unknown_device(mnist, folder):
    result = mnist("--datasets-dir", folder, "--device", "abacus")
    assert result.returncode == 1
    assert result.stderr.startswith("mnist: ")
    assert "abacus" in result.stderr


def test_progress_shows_on_a_terminal_only(mnist, folder):
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", 0) as reader, os.fdopen(terminal, "wb", 0) as writer:
        on_terminal = mnist("--datasets-dir", folder, stderr=writer)
        writer.write(b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += reader.read(4096)
    assert f"\rtraining [{'#' * 20}{' ' * 20}] 5/10\r".encode() in shown
    assert shown.endswith(b"\r\033[KEND")

    piped = mnist("--datasets-dir", folder)
    assert (piped.stdout, piped.stderr) == (on_terminal.stdout, "")
