"""Text to tokens and back, and a model's chat template."""

import base64
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn, Protocol

from common.files import read_json, read_json_if_any, read_text
from common.token_files import tokenizer_from


class _Codec(Protocol):
    def encode(self, text: str, with_specials: bool) -> list[int]: ...
    def decode(self, tokens: Sequence[int]) -> str: ...
    def find(self, token: str) -> int | None: ...


class _Tokenizers:
    def __init__(self, path: Path, _settings: dict[str, Any]) -> None:
        self._own = tokenizer_from(read_json(path))

    def encode(self, text: str, with_specials: bool) -> list[int]:
        return list(self._own.encode(text, add_special_tokens=with_specials).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._own.decode(list(tokens), skip_special_tokens=True))

    def find(self, token: str) -> int | None:
        found: int | None = self._own.token_to_id(token)
        return found


class _SentencePiece:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        import sentencepiece  # noqa: PLC0415

        self._own = sentencepiece.SentencePieceProcessor(model_file=str(path))
        self._start = [self._own.bos_id()] if settings.get("add_bos_token", True) else []
        self._end = [self._own.eos_id()] if settings.get("add_eos_token") else []
        # SentencePiece would spell these out, but chat templates mean the tokens.
        controls = filter(self._own.is_control, range(len(self._own)))
        self._named: dict[str, int] = {self._own.id_to_piece(i): i for i in controls}
        self._named |= read_json_if_any(path.with_name("added_tokens.json"))
        for token, entry in settings.get("added_tokens_decoder", {}).items():
            self._named[entry["content"]] = int(token)
        names = "|".join(map(re.escape, sorted(self._named, key=len, reverse=True)))
        self._names = re.compile(f"({names or '(?!)'})")

    def encode(self, text: str, with_specials: bool) -> list[int]:
        tokens: list[int] = []
        for part in self._names.split(text):
            tokens += [self._named[part]] if part in self._named else self._own.encode(part)
        return self._start + tokens + self._end if with_specials else tokens

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._own.decode([token for token in tokens if token < len(self._own)]))

    def find(self, token: str) -> int | None:
        found = int(self._own.piece_to_id(token))
        return found if self._own.id_to_piece(found) == token else self._named.get(token)


class _Qwen:
    """The first Qwen's file has only the ranks. The rest is in its code."""

    _WORDS = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    )
    _SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

    def __init__(self, path: Path, _settings: dict[str, Any]) -> None:
        import tiktoken  # noqa: PLC0415

        pairs = (line.split() for line in read_text(path).splitlines() if line)
        ranks = {base64.b64decode(token): int(rank) for token, rank in pairs}
        names = ["endoftext", "im_start", "im_end", *(f"extra_{i}" for i in range(205))]
        self._count = len(ranks)
        self._specials = {f"<|{name}|>": i for i, name in enumerate(names, self._count)}
        self._own = tiktoken.Encoding(
            "qwen",
            pat_str=f"{self._WORDS}|{self._SPACES}",
            mergeable_ranks=ranks,
            special_tokens=self._specials,
        )

    def encode(self, text: str, with_specials: bool) -> list[int]:  # noqa: ARG002
        return list(self._own.encode(unicodedata.normalize("NFC", text), allowed_special="all"))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._own.decode([token for token in tokens if token < self._count]))

    def find(self, token: str) -> int | None:
        return self._specials.get(token)


_CODECS: dict[str, Callable[[Path, dict[str, Any]], _Codec]] = {
    "tokenizer.json": _Tokenizers,
    "tokenizer.model": _SentencePiece,
    "qwen.tiktoken": _Qwen,
}


class Tokenizer:
    """`ends` are the tokens that end a text, and the first is the one that training appends."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings = read_json_if_any(folder / "tokenizer_config.json")
        self._codec = _codec_in(folder, self._settings)
        self._specials = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in {
                **read_json_if_any(folder / "special_tokens_map.json"),
                **self._settings,
            }.items()
            if key.endswith("_token") and isinstance(value, str | dict)
        }
        own_end = self._codec.find(self._specials.get("eos_token", "<|endoftext|>"))
        self.ends = list(
            dict.fromkeys(([] if own_end is None else [own_end]) + self._listed("eos"))
        )
        self.starts = self._listed("bos")
        self._template: Any = None

    def encode(self, text: str, *, with_specials: bool = False) -> list[int]:
        return self._codec.encode(text, with_specials)

    def decode(self, tokens: Sequence[int], after: Sequence[int] = ()) -> str:
        """Some drop a space that begins a text, but not one that comes `after` other tokens."""
        before, whole = self._codec.decode(after), self._codec.decode([*after, *tokens])
        return whole[len(before) :] if whole.startswith(before) else self._codec.decode(tokens)

    def render(self, turns: Sequence[str]) -> str:
        """The text that asks for the answer to a dialogue, which the user begins and ends."""
        import jinja2  # noqa: PLC0415

        roles = ("user", "assistant")
        messages = [{"role": roles[i % 2], "content": turn} for i, turn in enumerate(turns)]
        try:
            self._template = self._template or self._read_template()
            return str(
                self._template.render(
                    messages=messages, add_generation_prompt=True, **self._specials
                )
            )
        except jinja2.TemplateError as error:
            raise ValueError(f"the chat template of {self._folder} fails: {error}") from None

    def _listed(self, kind: str) -> list[int]:
        tokens: list[object] = []
        for name in ("generation_config.json", "config.json"):
            given = read_json_if_any(self._folder / name).get(f"{kind}_token_id")
            tokens += given if isinstance(given, list) else [given]
        return [token for token in tokens if isinstance(token, int)]

    def _read_template(self) -> Any:
        from jinja2.sandbox import ImmutableSandboxedEnvironment  # noqa: PLC0415

        def refuse(message: str) -> NoReturn:
            raise ValueError(f"the chat template of {self._folder} refuses: {message}")

        path = self._folder / "chat_template.jinja"
        text = read_text(path) if path.exists() else self._settings.get("chat_template")
        if isinstance(text, list):
            text = next((each["template"] for each in text if each["name"] == "default"), None)
        if not text:
            raise ValueError(
                f"{self._folder} has no chat template, which --chat and lists of turns need"
            )
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **how: json.dumps(
            value, ensure_ascii=False, **how
        )
        environment.globals |= {"raise_exception": refuse, "strftime_now": datetime.now().strftime}
        return environment.from_string(text)


def _codec_in(folder: Path, settings: dict[str, Any]) -> _Codec:
    for name, codec in _CODECS.items():
        if (folder / name).exists():
            try:
                return codec(folder / name, settings)
            except Exception as error:
                raise ValueError(f"cannot read {folder / name}: {error}") from error
    raise ValueError(f"{folder} has none of {', '.join(_CODECS)}")
