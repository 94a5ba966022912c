"""The command `predict`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import abele
from abele import nn
from common.config import Config
from common.files import read_json, read_json_if_any, write_json, write_text
from llm.adapters import CONFIG, load_adapters, require_not_merged
from llm.architecture import variant_of
from llm.generation import Generator, Sampling, build, capacity_for
from llm.options import PredictOptions
from llm.pretrained import (
    PROGRAM,
    copy_side_files,
    find_folder,
    load_model,
    require_no_model,
    store_in,
)
from llm.records import Record, check_text, read_records
from llm.samples import prompt_of
from llm.tokenizer import Tokenizer

_LIMITS = "export.json"
# With any other value, these keys of generation_config.json would change even a greedy choice.
_PLAIN_DECODING = {
    "num_beams": 1,
    "encoder_repetition_penalty": 1,
    **dict.fromkeys(["no_repeat_ngram_size", "min_length", "min_new_tokens"], 0),
    **dict.fromkeys(["bad_words_ids", "suppress_tokens", "begin_suppress_tokens"]),
    **dict.fromkeys(["forced_bos_token_id", "forced_eos_token_id", "sequence_bias"]),
}


def predict(options: PredictOptions) -> None:
    records, folder = _records(options), find_folder(options.model_name_or_path)
    if (folder / CONFIG).exists() and not options.lora_path:
        raise ValueError(
            f"{folder} holds an adapter; give it as --adapter, and its base as --model"
        )
    sampling = _sampling(options)._replace(repetition_penalty=_penalty(folder, options))
    tokenizer = Tokenizer(folder)
    prompts = [prompt_of(record, tokenizer, options) for record in records]
    generate = Generator(_session(folder, tokenizer, prompts, options))

    # Prompts of like lengths go together, as a batch takes as long as its longest.
    order = sorted(range(len(prompts)), key=lambda i: -len(prompts[i]))
    texts: dict[int, str] = {}
    # A record's output is a text of its own, as its target is in training.
    goes_on = options.prompt is not None and not options.chat
    for first in range(0, len(order), generate.batch):
        rows = order[first : first + generate.batch]
        own = sampling._replace(seed=sampling.seed * len(order) + first)
        written = generate([prompts[i] for i in rows], options.max_new_tokens, own)
        for i, tokens in zip(rows, written, strict=True):
            texts[i] = tokenizer.decode(tokens, prompts[i] if goes_on else ())

    lines = [_line(record, texts[i]) for i, record in enumerate(records)]
    if options.output_file:
        write_text(options.output_file, "".join(lines))
    elif options.prompt is not None:
        print(texts[0])
    else:
        print(end="".join(lines))


def compile_generator(
    folder: Path, ends: Sequence[int], batch: int, lengths: tuple[int, int], options: PredictOptions
) -> abele.LoadedSession:
    """`lengths` are those of the longest prompt and of its continuation."""
    model = load_model(folder, options)
    model.sizes.require_length(sum(lengths))
    store_in(model, options.dtype, options.device)
    stored = model.lm_head.weight.dtype
    if options.lora_path:
        require_not_merged(folder, options.lora_path)
        load_adapters(model, options.lora_path)
    # A CPU widens weights as it reads them, at no cost. A GPU's libraries want one dtype.
    is_narrow = options.device.startswith("cuda") and stored in (abele.float16, abele.bfloat16)
    with nn.mode(compute_dtype=stored if is_narrow else abele.float32):
        ir = build(model, ends, batch, capacity_for(*lengths))
    return abele.Session(ir, options.device).by_name()


def _session(
    folder: Path, tokenizer: Tokenizer, prompts: list[list[int]], options: PredictOptions
) -> abele.LoadedSession:
    is_export = (folder / PROGRAM).exists()
    if options.mode not in (None, "static" if is_export else "dynamic"):
        raise ValueError(
            f"--mode is {options.mode}, but {folder} is {'an' if is_export else 'no'} export"
        )
    if is_export:
        return _exported(folder, max(map(len, prompts), default=0), options)
    if not options.export:
        lengths = max(map(len, prompts)), options.max_new_tokens
        return compile_generator(
            folder, tokenizer.ends, min(options.batch_size, len(prompts)), lengths, options
        )
    if any(options.export.glob("*.safetensors")):
        raise ValueError(f"{options.export} holds a model or an adapter; export to another folder")
    require_no_model(options.export, except_for=lambda path: path.with_name(PROGRAM).exists())
    lengths = options.src_length, options.max_new_tokens
    session = compile_generator(folder, tokenizer.ends, options.batch_size, lengths, options)
    options.export.mkdir(parents=True, exist_ok=True)
    copy_side_files(folder, options.export)
    write_json(options.export / _LIMITS, {"src_length": lengths[0], "max_new_tokens": lengths[1]})
    session.save(options.export / PROGRAM)
    return session


def _exported(folder: Path, prompt_length: int, options: PredictOptions) -> abele.LoadedSession:
    if options.lora_path or options.export or options.dtype != "stored" or variant_of(options):
        raise ValueError(f"{folder} is an export, so its weights and its dtype are settled")
    limits = Config(folder / _LIMITS, read_json(folder / _LIMITS))
    source, new = limits.size("src_length"), limits.get("max_new_tokens", int)
    if prompt_length + options.max_new_tokens > source + new:
        raise ValueError(
            f"{prompt_length} tokens and {options.max_new_tokens} new ones do not fit: {folder} was"
            f" exported with --src-length {source} --max-new-tokens {new}"
        )
    return abele.load(folder / PROGRAM, options.device)


def _records(options: PredictOptions) -> list[Record]:
    if options.prompt is not None and options.data_file:
        raise ValueError("give --prompt or --data-file, not both")
    if output := options.output_file:
        if not os.access(output if output.exists() else output.parent, os.W_OK) or output.is_dir():
            raise ValueError(f"cannot write {output}")
        if options.data_file and output.resolve() == options.data_file.resolve():
            raise ValueError("--output-file is the data file")
    if options.prompt is not None:
        return [Record("--prompt", [check_text("--prompt", options.prompt)], [])]
    if not options.data_file and not options.export:
        raise ValueError("give --prompt, --data-file or --export")
    return read_records(options.data_file, needs_targets=False) if options.data_file else []


def _sampling(options: PredictOptions) -> Sampling:
    asked = Sampling(options.temperature, options.top_k, options.top_p, options.seed)
    if options.top_p > 1:
        raise ValueError("--top-p must be at most 1")
    if options.decode_strategy == "sampling":
        return asked
    if options.temperature not in (0, 1) or options.top_k > 1 or options.top_p < 1:
        raise ValueError("--temperature, --top-k and --top-p need --decode-strategy sampling")
    return Sampling()


def _penalty(folder: Path, options: PredictOptions) -> float:
    path, ignored = folder / "generation_config.json", options.ignore_config_keys
    config = Config(path, {k: v for k, v in read_json_if_any(path).items() if k not in ignored})
    config.require(**_PLAIN_DECODING)
    return options.repetition_penalty or config.number("repetition_penalty", 1)


def _line(record: Record, output: str) -> str:
    source = record.sources if record.is_dialogue else record.sources[0]
    return json.dumps({"src": source, "output": output}, ensure_ascii=False) + "\n"
