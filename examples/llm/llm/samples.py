"""Records as tokens."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from llm.options import FinetuneOptions, TextOptions
from llm.records import Record
from llm.tokenizer import Tokenizer

IGNORED = -100
Tokens = NDArray[np.int32]


def prompt_of(record: Record, tokenizer: Tokenizer, options: TextOptions) -> list[int]:
    """All before the last answer, cut from the left."""
    if options.chat or record.is_dialogue:
        tokens = tokenizer.encode(tokenizer.render(_turns_before(record, len(record.sources) - 1)))
    else:
        tokens = tokenizer.encode(record.sources[0], with_specials=True)
    if not tokens and not tokenizer.starts:
        raise ValueError(
            f"{record.place}: the source is empty, and the model has no token to start with"
        )
    return tokens[-options.src_length :] or tokenizer.starts[:1]


def training_arrays(
    records: Sequence[Record], tokenizer: Tokenizer, options: FinetuneOptions
) -> tuple[Tokens, Tokens]:
    """The inputs and their labels, padded to the longest."""
    if not tokenizer.ends:
        raise ValueError("the model names no token that ends a text")
    samples = [_labelled(record, tokenizer, options) for record in records]
    shape = len(samples), max(map(len, samples)) - 1
    inputs, labels = np.zeros(shape, np.int32), np.full(shape, IGNORED, np.int32)
    for row, sample in enumerate(samples):
        inputs[row, : len(sample) - 1] = [token for token, _ in sample[:-1]]
        labels[row, : len(sample) - 1] = [label for _, label in sample[1:]]
    return inputs, labels


def _turns_before(record: Record, answer: int) -> list[str]:
    pairs = zip(record.sources[:answer], record.targets[:answer], strict=True)
    return [*(turn for pair in pairs for turn in pair), record.sources[answer]]


def _labelled(
    record: Record, tokenizer: Tokenizer, options: FinetuneOptions
) -> list[tuple[int, int]]:
    """Each token with its label. Earlier answers count too, as far as `src_length` keeps them."""
    if len(record.sources) == 1:
        sample = [(token, IGNORED) for token in prompt_of(record, tokenizer, options)]
    else:
        sample = _labelled_history(record, tokenizer)[-options.src_length :]
    answer = [*tokenizer.encode(record.targets[-1]), tokenizer.ends[0]]
    return (sample + [(token, token) for token in answer])[: options.max_length]


def _labelled_history(record: Record, tokenizer: Tokenizer) -> list[tuple[int, int]]:
    sample: list[tuple[int, int]] = []
    said = ""
    for turn in range(len(record.sources)):
        text = tokenizer.render(_turns_before(record, turn))
        if not text.startswith(said):
            raise ValueError(
                f"{record.place}: the chat template rewrites the answer of turn {turn}"
            )
        for i, token in enumerate(tokenizer.encode(text.removeprefix(said))):
            ends_answer = turn > 0 and i == 0 and token in tokenizer.ends
            sample.append((token, token if ends_answer else IGNORED))
        if turn + 1 < len(record.sources):
            # Templates differ in whether they trim.
            answer = record.targets[turn]
            is_kept = tokenizer.render(_turns_before(record, turn + 1)).startswith(text + answer)
            answer = answer if is_kept else answer.strip()
            sample += [(token, token) for token in tokenizer.encode(answer)]
            said = text + answer
    return sample
