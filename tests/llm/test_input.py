"""Data files, options and configs, as people write them."""

import json
from pathlib import Path

import numpy as np
import pytest

import abele
from families import llm, opened, write_byte_tokenizer, write_model
from llm.command_line import parse
from llm.options import FinetuneOptions
from llm.records import Record, read_records
from llm.samples import training_arrays
from llm.tokenizer import Tokenizer
from main import COMMANDS

ROWS = [{"id": 1, "src": "猫\u2028é", "tgt": "a\nb"}, {"tgt": "", "src": "🐈 {x}"}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]
NEEDED = {"model_name_or_path": "m", "dataset_name_or_path": Path("d"), "output_dir": Path("o")}


def records_in(contents):
    Path("data.json").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return read_records(Path("data.json"), needs_targets=True)


@pytest.mark.parametrize(
    "contents",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n \r\n",
        "\r".join(LINES),
        "".join(f"\ufeff{line}\n" for line in LINES),
        "\r\n".join(LINES).encode("utf-16"),
        json.dumps(ROWS),
        "\ufeff" + json.dumps(ROWS, indent=2, ensure_ascii=False).replace("\n", "\r\n"),
    ],
)
def test_each_way_of_saving_gives_the_same_records(contents):
    found = [(record.sources, record.targets) for record in records_in(contents)]
    assert found == [([row["src"]], [row["tgt"]]) for row in ROWS]


@pytest.mark.parametrize("opening", ["", "["])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"src": "a"}', "has no 'tgt'"),
        (b'{"src": "a", "tgt": 5}', "'tgt' must be text"),
        (b'{"src": ["a", "b"], "tgt": ["c"]}', "'src' has 2 turns, but 'tgt' has 1"),
        (b'{"src": "a", "tgt": "b"', "is not JSON"),
        (b'{"src": "a", "src": "b", "tgt": "c"}', "'src' is given twice"),
        (b'{"src": "caf\xe9", "tgt": "b"}', "not UTF-8"),
        (b'{"src": "\\ud800", "tgt": "b"}', "not valid Unicode"),
        (b'"text"', "must be an object"),
    ],
)
def test_a_bad_record_names_its_file_and_line(opening, line, message):
    first = f"{opening}{LINES[0]}{',' * len(opening)}\r\n\r\n".encode()
    with pytest.raises(ValueError, match=f"^data.json:3: .*{message}"):
        records_in(first + line + b"\n" + LINES[1].encode())


def labelled(record, **options):
    """Shows the inputs and the labels as text, with ^ to start, $ to end and _ for no label."""
    write_byte_tokenizer(Path())
    arrays = training_arrays([record], Tokenizer(Path()), FinetuneOptions(**NEEDED, **options))
    signs = {256: "^", 257: "$", -100: "_"}
    return tuple("".join(signs.get(token) or chr(token) for token in array[0]) for array in arrays)


def test_what_is_cut_and_what_is_labelled():
    record = Record("", ["abc"], ["xyz"])
    assert labelled(record) == ("^abcxyz", "___xyz$")
    assert labelled(record, src_length=2, max_length=5) == ("bcxy", "_xyz")
    assert labelled(record, chat=True) == ("[u]abc$[a]xyz", "_________xyz$")
    dialogue = Record("", ["a", "b"], ["x", "y"], is_dialogue=True)
    assert labelled(dialogue) == ("[u]a$[a]x$[u]b$[a]y", "_______x$________y$")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.json",
            (
                '\ufeff{"lr": 3e-2, "epochs": 2.0, "save_strategy": "no", "fp16": true, '
                '"target_modules": ["a", "b"], "lora_alpha": null}'
            ),
        ),
        (
            "a.YML",
            (
                "\ufefflr: 3e-2\r\nepochs: 2\r\nsave-strategy: no\r\nfp16: True\r\n"
                "target_modules: [a, b]\r\nlora_alpha: ~\r\n"
            ),
        ),
    ],
)
def test_flags_win_over_a_file(name, text):
    Path(name).write_bytes(text.encode())
    options = parse(
        [
            "finetune",
            name,
            "--model=m",
            "--data",
            "d",
            "--output_dir",
            "o",
            "--num_train_epochs",
            "5",
        ],
        COMMANDS,
    )
    assert options == FinetuneOptions(
        **NEEDED,
        learning_rate=0.03,
        num_train_epochs=5,
        save_strategy="no",
        fp16=True,
        target_modules=("a", "b"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lora_rnak: 4", "lora_rnak is not an option"),
        ("tensor_parallel_degree: 2", "only 1 is supported"),
        ("lora: false", "only True is supported"),
        ("lorapro_x_mode: best", "it takes zero, sylvester, symmetry"),
        ("lora_rank: 2.5", "it takes a whole number"),
        ("lora_rank: 0", "at least 1"),
        ("lr: nan", "it takes a number"),
        ("lr: 1\nlr: 2", "'lr' is given twice"),
        ("lr: 1\nlearning_rate: 2", "learning_rate is given twice"),
        ("lr: [1", "line 1"),
        ("- 1", "expected names"),
    ],
)
def test_bad_options_name_their_file(text, message):
    Path("a.yaml").write_text(text)
    with pytest.raises(SystemExit, match=f"^llm: a.yaml: .*{message}"):
        llm("finetune", "a.yaml")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("llama", {"model_type": "gpt2"}, "'model_type' is 'gpt2'"),
        ("llama", {"hidden_act": "gelu"}, "'hidden_act' is 'gelu', which is not supported"),
        ("llama", {"rope_scaling": {"type": "yarn"}}, "the scaling 'yarn'"),
        ("llama", {"quantization_config": {"bits": 4}}, "'quantization_config' is unknown"),
        ("llama", {"sliding_window": 4}, "'sliding_window' is unknown"),
        ("llama", {"hidden_size": None}, "'hidden_size' is missing"),
        ("llama", {"hidden_size": "48"}, "'hidden_size' cannot be '48'"),
        ("llama", {"tie_word_embeddings": False}, "lack lm_head.weight"),
        ("llama", {"num_hidden_layers": 1}, "have the unexpected model.layers.1"),
        ("qwen", {"seq_length": 8}, "more than the model's seq_length"),
    ],
)
def test_configs_that_are_refused(name, changes, message):
    write_model(name, **changes)
    with pytest.raises(SystemExit, match=message):
        llm("predict", "--model", "base", "--prompt", "a")


def test_shards_stored_frequencies_and_ignored_keys():
    weights = write_model("baichuan", note="mine")
    extra = {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(4)}
    abele.save_tensors("base/model.safetensors", weights | extra, max_shard_bytes=10**5)
    model = opened("base", ignore_config_keys=("note",), alibi=True)
    np.testing.assert_equal({name: p.value for name, p in model.parameters().items()}, weights)
    assert model.sizes.frequencies == ()
