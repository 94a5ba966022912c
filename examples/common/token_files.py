"""Tokenizers in the format of the package `tokenizers`."""

import json
from typing import Any


def tokenizer_from(fields: dict[str, Any]) -> Any:
    """`fields` are those of a tokenizer.json. It neither pads nor truncates."""
    import tokenizers  # noqa: PLC0415

    plain = fields | {"truncation": None, "padding": None}
    loaded = tokenizers.Tokenizer.from_str(json.dumps(plain))
    # Version 1 has this step. Transformers still asks for an earlier one.
    return loaded.compile() if hasattr(loaded, "compile") else loaded
