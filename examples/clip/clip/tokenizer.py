"""Captions to rows of token ids."""

import gzip
import html
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ftfy
import numpy as np
from numpy.typing import NDArray

from clip.architecture import T5Sizes, TextSizes
from common import hub
from common.files import read_json, read_text
from common.token_files import tokenizer_from

Encode = Callable[[str], list[int]]

_FILES = ["tokenizer.json", "spiece.model"]
_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
_WORD_END = "</w>"


class Tokenizer:
    """`source` is as for --tokenizer. A text that spells a special token stays text."""

    def __init__(self, source: str, sizes: TextSizes | T5Sizes) -> None:
        self._source, self._sizes = source, sizes
        self._encode = _encoder(source, sizes.vocab_size)
        self(["a"])

    def __call__(self, texts: Sequence[str]) -> NDArray[np.int32]:
        """Rows are padded with 0. One that is too long keeps the token that ends it."""
        length = self._sizes.context_length
        rows = np.zeros((len(texts), length), np.int32)
        for row, text in zip(rows, texts, strict=True):
            ids = self._checked(self._encode(_cleaned(text)))
            row[: len(ids)] = ids[:-1][: length - 1] + ids[-1:]
        return rows

    def _checked(self, ids: list[int]) -> list[int]:
        greatest, count = max(ids, default=0), self._sizes.vocab_size
        if greatest >= count:
            raise ValueError(f"{self._source} gives the id {greatest}, but the model has {count}")
        if isinstance(self._sizes, TextSizes) and ids[-1:] != [greatest]:
            raise ValueError(f"{self._source} does not end a text with its largest id")
        return ids


def _cleaned(text: str) -> str:
    return " ".join(html.unescape(html.unescape(ftfy.fix_text(text))).split())


def _encoder(source: str, vocab_size: int) -> Encode:
    if source == "bytes":
        if vocab_size < 259:
            raise ValueError("the tokenizer 'bytes' needs a 'vocab_size' of at least 259")
        return _framed(lambda text: [byte + 1 for byte in text.encode()], vocab_size)
    path = _find(source)
    if path.suffix == ".json":
        fields = read_json(path)
        plain = [token for token in fields.get("added_tokens", []) if not token.get("special")]
        return _parsed(path, fields | {"added_tokens": plain})
    if path.suffix == ".model":
        import sentencepiece  # noqa: PLC0415

        pieces = sentencepiece.SentencePieceProcessor(model_file=str(path))
        return lambda text: [*pieces.encode(text), pieces.eos_id()]
    return _framed(_parsed(path, _clips_fields(_merges(path, vocab_size))), vocab_size)


def _find(source: str) -> Path:
    if Path(source).is_file():
        return Path(source)
    try:
        folder = hub.find_folder(source, _FILES)
    except ValueError as error:
        raise ValueError(f"{error}; --tokenizer takes a file, or 'bytes'") from None
    for name in _FILES:
        if (folder / name).exists():
            return folder / name
    raise ValueError(f"{source} has none of {', '.join(_FILES)}")


def _framed(encode: Encode, vocab_size: int) -> Encode:
    """In lower case, and between the two largest ids."""
    return lambda text: [vocab_size - 2, *encode(text.lower()), vocab_size - 1]


def _parsed(path: Path, fields: dict[str, Any]) -> Encode:
    try:
        tokenizer = tokenizer_from(fields)
    except Exception as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return lambda text: list(tokenizer.encode(text).ids)


def _merges(path: Path, vocab_size: int) -> list[list[str]]:
    """The first line is a title. Bytes take 512 ids, and the start and the end two."""
    try:
        text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else None
    except (EOFError, UnicodeError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    lines = (read_text(path) if text is None else text).split("\n")
    merges = []
    for number, line in enumerate(lines[1:], 2):
        if len(pair := line.split()) not in (0, 2):
            raise ValueError(f"{path}:{number}: expected the two halves of a merge")
        merges += [pair] if pair else []
    if vocab_size < 514:
        raise ValueError(f"{path} needs a model with a 'vocab_size' of at least 514")
    return merges[: vocab_size - 514]


def _clips_fields(merges: list[list[str]]) -> dict[str, Any]:
    # Bytes that print stand for themselves, and the 68 others for the characters from 256 on.
    letters = [*map(chr, [*range(33, 127), *range(161, 173), *range(174, 256 + 68)])]
    tokens = [*letters, *(letter + _WORD_END for letter in letters), *map("".join, merges)]
    words = {"type": "Split", "pattern": {"Regex": _WORDS}, "behavior": "Removed", "invert": True}
    as_letters = {"type": "ByteLevel"} | dict.fromkeys(
        ["add_prefix_space", "trim_offsets", "use_regex"], False
    )
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [words, as_letters]},
        "model": {
            "type": "BPE",
            "vocab": {token: i for i, token in enumerate(tokens)},
            "merges": merges,
            "end_of_word_suffix": _WORD_END,
        },
    }
