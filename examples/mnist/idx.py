"""Reads IDX files of unsigned bytes."""

import gzip
import math
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_GZIP_MAGIC = b"\x1f\x8b"
_BYTE_ARRAY_MAGIC = 0x800  # The rank is added to it.
_CHUNK_BYTES = 1 << 20


class FileError(Exception):
    """Names a file and says what is wrong with it."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")


def read_idx(path: Path, item_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The array in an IDX file, gzipped or not, that holds any number of items of `item_shape`."""
    try:
        with path.open("rb") as file:
            is_gzipped = file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
            return _parse(gzip.GzipFile(fileobj=file) if is_gzipped else file, item_shape)
    except EOFError:
        raise FileError(path, "the gzip data is cut short") from None
    except (gzip.BadGzipFile, zlib.error):
        raise FileError(path, "the gzip data is corrupt") from None
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from None
    except ValueError as error:
        raise FileError(path, str(error)) from None


def _parse(stream: BufferedIOBase, item_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    magic = _read_word(stream)
    expected_magic = _BYTE_ARRAY_MAGIC + 1 + len(item_shape)
    if magic != expected_magic:
        raise ValueError(f"the magic number is {magic:#010x}, not {expected_magic:#010x}")

    count = _read_word(stream)
    shape = tuple(_read_word(stream) for _ in item_shape)
    if shape != item_shape:
        raise ValueError(f"its items are {_format_shape(shape)}, not {_format_shape(item_shape)}")
    data = _read_rest(stream, count * math.prod(shape))
    return np.frombuffer(data, np.uint8).reshape(count, *shape)


def _read_word(stream: BufferedIOBase) -> int:
    word = stream.read(4)
    if len(word) < 4:
        is_empty = stream.tell() == 0
        raise ValueError("the file is empty" if is_empty else "the file is cut short in its header")
    return int.from_bytes(word, "big")


def _read_rest(stream: BufferedIOBase, expected: int) -> bytearray:
    # The header may lie about the size, so memory grows only as data arrives.
    data = bytearray()
    found = 0
    while chunk := stream.read(_CHUNK_BYTES):
        found += len(chunk)
        if found <= expected:
            data += chunk
    if found != expected:
        raise ValueError(
            f"the file is {'cut short' if found < expected else 'too long'}: "
            f"it holds {found} bytes of data, its header promises {expected}"
        )
    return data


def _format_shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
