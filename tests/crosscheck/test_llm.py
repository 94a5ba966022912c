"""examples/llm against Transformers and PEFT, on tiny models and on a real one."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers

import abele
from families import llm, opened, predicted, write_data, write_model
from llm import adapters, finetune
from llm.options import FinetuneOptions
from llm.pretrained import find_folder
from llm.records import read_records
from llm.samples import training_arrays
from llm.tokenizer import Tokenizer
from make_task import write_task

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The three laws of motion, as Newton stated them in 1687, are"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def theirs(name):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def assert_same_logits(ours, model, tokens, tolerance):
    with torch.no_grad():
        expected = model(torch.tensor(tokens)).logits.numpy()
    np.testing.assert_allclose(abele.jit(ours)(np.array(tokens)), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", ["llama", "llama-biased", "qwen2"])
def test_they_load_what_is_written(name):
    tokens = np.arange(80).reshape(2, 40)
    write_model(name)
    write_data()
    assert_same_logits(opened("base"), theirs("base"), tokens, 1e-4)
    llm(
        "finetune",
        "--model",
        "base",
        "--data",
        "data",
        "--output-dir",
        "tuned",
        "--lr",
        0.01,
        "--rslora",
    )
    ours = opened("base")
    adapters.load_adapters(ours, Path("tuned"))
    assert_same_logits(ours, peft.PeftModel.from_pretrained(theirs("base"), "tuned"), tokens, 1e-4)
    llm("merge", "--model", "base", "--adapter", "tuned", "--output-path", "tuned")
    assert_same_logits(ours, theirs("tuned"), tokens, 1e-4)


def test_what_they_write_is_loaded():
    write_model("qwen2")
    config = peft.LoraConfig(
        r=4, lora_alpha=6, target_modules=["q_proj", "up_proj"], init_lora_weights=False
    )
    model = theirs("base")
    model.save_pretrained("saved")
    model = peft.get_peft_model(model, config)
    model.save_pretrained("tuned")
    ours = opened("saved")
    adapters.load_adapters(ours, Path("tuned"))
    assert_same_logits(ours, model, np.arange(20)[None], 1e-4)


def test_the_real_models_logits():
    tokens = transformers.AutoTokenizer.from_pretrained(REAL)(8 * PROMPT).input_ids
    assert_same_logits(opened(find_folder(REAL)), theirs(REAL), [tokens], 1e-3)


@pytest.mark.parametrize("chat", [False, True])
def test_its_32_greedy_tokens(chat):
    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL)
    messages = [{"role": "user", "content": PROMPT}]
    text = (
        tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        if chat
        else PROMPT
    )
    inputs = tokenizer(text, return_tensors="pt")
    written = theirs(REAL).generate(**inputs, max_new_tokens=32, do_sample=False)[
        0, inputs.input_ids.shape[1] :
    ]
    assert len(written) == 32
    flags = ("--prompt", PROMPT, "--max-new-tokens", 32, "--chat", chat)
    assert predicted("--model", REAL, *flags) == [tokenizer.decode(written)]


def test_lora_follows_pefts_losses_for_20_steps():
    write_task(Path("data"), 80, 0)
    options = FinetuneOptions(
        model_name_or_path=REAL,
        dataset_name_or_path=Path("data"),
        output_dir=Path(),
        weight_decay=0.01,
    )
    folder = find_folder(REAL)
    records = read_records(Path("data/train.json"), needs_targets=True)
    tokens, labels = (
        a.reshape(20, 4, -1) for a in training_arrays(records, Tokenizer(folder), options)
    )
    model, settings = finetune.adapted_model(folder, options)
    adapters.save_adapters(model, settings, REAL, Path())
    step = abele.jit(
        partial(
            finetune.optimizer_for(model, 20, options).minimize,
            partial(finetune.objective, model, False),
        )
    )

    peer = peft.PeftModel.from_pretrained(theirs(REAL), ".", is_trainable=True).train()
    trained = [parameter for parameter in peer.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, options.learning_rate)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, 20)
    ours, expected = [], []
    for x, y in zip(tokens, labels, strict=True):
        logits = peer(torch.tensor(x)).logits
        loss = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), torch.tensor(y).long().flatten()
        )
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        schedule.step()
        expected.append(loss.item())
        ours.append(step(x, y)["loss"])
    assert expected[-1] < expected[0] / 2
    np.testing.assert_allclose(ours, expected, rtol=1e-3)


def test_a_short_fine_tune_raises_held_out_accuracy(capsys):
    write_task(Path("data"), 480, 100)
    answers = [json.loads(line)["tgt"] for line in Path("data/dev.json").read_text().splitlines()]

    def accuracy(*flags):
        outputs = predicted(
            "--model",
            REAL,
            "--data-file",
            "data/dev.json",
            "--max-new-tokens",
            11,
            "--batch-size",
            25,
            *flags,
        )
        return np.mean([output == answer for output, answer in zip(outputs, answers, strict=True)])

    scores = {"base": accuracy()}
    for name, flags in {"LoRA": [], "LoRA-Pro": ["--lorapro"]}.items():
        llm(
            "finetune",
            "--model",
            REAL,
            "--data",
            "data",
            "--output-dir",
            name,
            "--epochs",
            1,
            *flags,
        )
        scores[name] = accuracy("--adapter", name)
        scores[f"{name} loss"] = json.loads(Path(name, "all_results.json").read_text())["val_loss"]
    with capsys.disabled():
        print(f"\nheld out: {scores}")
    assert min(scores["LoRA"], scores["LoRA-Pro"]) > scores["base"] + 0.3
