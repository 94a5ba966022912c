"""Tiny models go through finetune, merge and predict."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import abele
import main
from abele import train
from families import VOCABULARY, WORDS, llm, opened, predicted, write_data, write_model
from llm.adapters import load_adapters
from llm.tokenizer import Tokenizer

ACCEPTANCE = """
model_name_or_path: base
dataset_name_or_path: data
output_dir: tuned
per_device_train_batch_size: 4
gradient_accumulation_steps: 4
per_device_eval_batch_size: 8
eval_accumulation_steps: 16
num_train_epochs: 3
learning_rate: 3e-04
warmup_steps: 30
logging_steps: 1
evaluation_strategy: epoch
save_strategy: epoch
src_length: 1024
max_length: 2048
fp16: true
fp16_opt_level: O2
do_train: true
do_eval: true
disable_tqdm: true
load_best_model_at_end: true
eval_with_do_generation: false
metric_for_best_model: accuracy
recompute: true
save_total_limit: 1
tensor_parallel_degree: 1
pipeline_parallel_degree: 1
lora: true
lorapro: true
use_quick_lora: true
lorapro_x_mode: sylvester
"""
TUNE = ("finetune", "--model", "base", "--data", "data", "--output-dir", "tuned", "--disable_tqdm")
MERGE = ("merge", "--model", "base", "--adapter", "tuned", "--output-path", "merged")
DEV = ("--data-file", "data/dev.json", "--batch-size", 3, "--max-new-tokens", 20)


def last_metrics(folder="tuned"):
    return train.read_checkpoint(f"{folder}/checkpoints/last.ckpt").progress.metrics


def adapter(folder="tuned"):
    return abele.load_tensors(f"{folder}/adapter_model.safetensors")


@pytest.mark.parametrize("name", ["llama", "qwen", "qwen2", "baichuan", "baichuan2-13b"])
def test_the_acceptance_run(name):
    write_model(name)
    write_data()
    Path("run.yaml").write_text(ACCEPTANCE)
    llm("finetune", "run.yaml")
    early = last_metrics()["val_loss"]
    shutil.rmtree("tuned")
    llm("finetune", "run.yaml", "--epochs", 60, "--lr", 0.02, "--metric_for_best_model", "loss")
    results = json.loads(Path("tuned/all_results.json").read_text())
    assert results["val_loss"] < early / 2
    assert len(list(Path("tuned/checkpoints").iterdir())) == 2

    llm(*MERGE)
    unmerged, tokens = opened("base"), np.arange(30).reshape(2, 15)
    plain = abele.jit(unmerged)(tokens)
    load_adapters(unmerged, Path("tuned"))
    expected = abele.jit(unmerged)(tokens)
    assert np.abs(expected - plain).max() > 0.5
    np.testing.assert_allclose(abele.jit(opened("merged"))(tokens), expected, atol=1e-4)

    backwards = [word[::-1] for word in WORDS]
    assert (
        predicted("--model", "merged", *DEV, "--dtype", "float16", "--mode", "dynamic") == backwards
    )
    assert (
        predicted(
            "--model", "base", "--adapter", "tuned", *DEV, "--export", "out", "--src-length", 40
        )
        == backwards
    )
    shutil.rmtree("base")
    assert predicted("--model", "out", *DEV, "--mode", "static") == backwards


@pytest.fixture
def _tuned():
    write_model("llama")
    write_data()
    llm(*TUNE, "--epochs", 2, "--lr", 0.01)


@pytest.mark.usefixtures("_tuned")
@pytest.mark.parametrize(
    ("flags", "is_same"),
    [
        (["--recompute"], True),
        (["--use_quick_lora", "True"], True),
        (["--lorapro"], False),
        (["--batch-size", 2, "--gradient_accumulation_steps", 2], True),
        (["--lora_plus_scale", 4], False),
    ],
)
def test_what_changes_the_adapter(flags, is_same):
    llm(*TUNE, "--epochs", 2, "--lr", 0.01, "--output-dir", "other", *flags)
    difference = max(
        np.abs(array - adapter()[name]).max() for name, array in adapter("other").items()
    )
    assert difference < 1e-3 if is_same else difference > 1e-2


@pytest.mark.usefixtures("_tuned")
def test_a_checkpoint_holds_only_the_adapter_and_resumes():
    flags = ("--epochs", 2, "--lr", 0.01, "--output-dir", "other", "--save_total_limit", 2)
    llm(*TUNE, *flags)
    first = next(Path("other/checkpoints").glob("epoch=0*"))
    assert all(".lora_" in name or "__opt" in name for name in train.read_checkpoint(first).arrays)
    Path("other/adapter_model.safetensors").unlink()
    llm(*TUNE, *flags, "--resume_from_checkpoint", first)
    np.testing.assert_equal(dict(adapter("other")), dict(adapter()))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8"])
def test_exported_equals_direct(dtype):
    write_model("qwen2")
    write_data()
    sampled = (*DEV, "--decode-strategy", "sampling", "--top-k", 20)
    direct = [predicted("--model", "base", "--dtype", dtype, *flags) for flags in (DEV, sampled)]
    llm(
        "predict",
        "--model",
        "base",
        "--dtype",
        dtype,
        "--export",
        "out",
        "--batch-size",
        3,
        "--src-length",
        9,
    )
    assert [predicted("--model", "out", *flags) for flags in (DEV, sampled)] == direct
    assert direct[0] != direct[1] != predicted("--model", "out", *sampled, "--seed", 1)
    assert abele.load_tensors("out/program.abele")["lm_head.weight"].dtype.name.startswith(dtype)
    with pytest.raises(SystemExit, match="exported with --src-length 9 --max-new-tokens 64"):
        llm("predict", "--model", "out", "--prompt", "a", "--max-new-tokens", 200)


def test_a_prompt_prints_its_continuation():
    write_model("llama")
    flags = ("--model", "base", "--prompt", "猫 $HOME", "--max-new-tokens", "9")
    done = subprocess.run(
        [sys.executable, main.__file__, "predict", *flags], capture_output=True, check=True
    )
    assert done.stdout.decode() == predicted(*flags)[0] + "\n"


@pytest.mark.usefixtures("_tuned")
def test_merging_in_the_adapters_folder_and_only_once():
    llm(*MERGE, "--output-path", "tuned", "--dtype", "bfloat16")
    assert opened("tuned").lm_head.weight.dtype == abele.bfloat16
    assert not Path("tuned/adapter_config.json").exists()
    for words in (["merge", "--output-path", "again"], ["predict", "--prompt", "a"]):
        with pytest.raises(SystemExit, match="is merged into tuned already"):
            llm(*words, "--model", "tuned", "--adapter", "tuned/adapter")
    with pytest.raises(SystemExit, match="whose weights would be lost"):
        llm(*MERGE, "--output-path", "./base")


@pytest.mark.usefixtures("_tuned")
def test_adapter_settings_that_are_not_implemented_are_refused():
    path = Path("tuned/adapter_config.json")
    fields = json.loads(path.read_text())
    changes = {
        "use_dora": True,
        "rank_pattern": {"q_proj": 4},
        "alpha_pattern": {"q_proj": 4},
        "modules_to_save": ["lm_head"],
        "lora_bias": True,
        "bias": "all",
        "init_lora_weights": "pissa",
        "novelty": 1,
    }
    for key, value in changes.items():
        path.write_text(json.dumps(fields | {key: value}))
        with pytest.raises(SystemExit, match=f"adapter_config.json: '{key}'"):
            llm(*MERGE)
    path.write_text(json.dumps(fields | {"target_modules": ["q_proj"]}))
    with pytest.raises(SystemExit, match=r"does not fit the model.*unknown: 'model"):
        llm(*MERGE)
    path.write_text(json.dumps(fields | {"target_modules": ".*_proj", "rank_pattern": {}}))
    llm(*MERGE)
    path.write_text(json.dumps(fields | {"target_modules": [*fields["target_modules"], "c_attn"]}))
    llm(*MERGE)


@pytest.mark.usefixtures("_tuned")
def test_no_command_spoils_what_another_has_written():
    write_model("baichuan", "other")
    export = ("predict", "--src-length", 9, "--export")
    llm(*export, "out", "--model", "base")
    resume = ("--resume_from_checkpoint", "tuned/checkpoints")
    refusals = {
        (*MERGE, "--output-path", "out"): "out has a config.json already",
        (*MERGE, "--output-path", "other"): "other has a config.json already",
        TUNE: "tuned has the checkpoints of an earlier run",
        (*TUNE, "--output-dir", "base"): "the model's own folder",
        (*TUNE, *resume, "--lora_alpha", 64): "trained with --lora_alpha 16, not 64",
        (*TUNE, "--output-dir", "lost", "--lr", 1e30): "training has diverged",
        ("predict", "--model", "tuned", "--prompt", "a"): "give it as --adapter",
    }
    for words, message in refusals.items():
        with pytest.raises(SystemExit, match=message):
            llm(*words)
    assert not Path("lost/adapter_model.safetensors").exists()
    llm(*export, "out", "--model", "other")
    assert predicted("--model", "out", *DEV) == predicted("--model", "other", *DEV)


@pytest.mark.usefixtures("_tuned")
@pytest.mark.filterwarnings("ignore:.*hyperparameter")
def test_a_resumed_run_heeds_a_rate_of_zero():
    before = {name: array.copy() for name, array in adapter().items()}
    llm(*TUNE, "--epochs", 3, "--lr", 0, "--resume_from_checkpoint", "tuned/checkpoints")
    assert last_metrics()["lr"] == 0
    np.testing.assert_equal(dict(adapter()), before)


def test_lora_pros_sgd_learns():
    write_model("llama")
    write_data()
    llm(*TUNE, "--lorapro", "--lorapro_form", "sgd", "--lr", 0.1, "--max_grad_norm", 0)
    assert last_metrics()["val_loss"] < np.log(VOCABULARY) / 2


def test_sentencepiece_knows_named_tokens_and_keeps_a_space():
    write_model("baichuan")
    Path("base/added_tokens.json").write_text('{"<|end|>": 300}')
    tokenizer = Tokenizer(Path("base"))
    one = tokenizer.encode("one")
    assert tokenizer.encode("<s>one</s><|end|>") == [1, *one, 2, 300]
    assert tokenizer.decode(tokenizer.encode("one two")[len(one) :], one) == " two"


def test_the_models_own_settings_for_decoding():
    write_model("llama")
    write_data()
    flags = ("--model", "base", *DEV)
    plain, penalised = predicted(*flags), predicted(*flags, "--repetition-penalty", 5)
    Path("base/generation_config.json").write_text('{"repetition_penalty": 5, "num_beams": 1}')
    assert plain != predicted(*flags) == penalised
    Path("base/generation_config.json").write_text('{"num_beams": 4}')
    with pytest.raises(SystemExit, match="'num_beams' is 4"):
        predicted(*flags)
    assert predicted(*flags, "--ignore-config-keys", "num_beams") == plain
