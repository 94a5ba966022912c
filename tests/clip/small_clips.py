"""Scaled-down models, data for them, and the reading of what a run leaves."""

import json
import re
from pathlib import Path

import numpy as np
from PIL import Image

import abele
from train import main

VIT = {"image_size": 16, "patch_size": 8, "width": 16, "head_width": 8, "layers": 6}
TEXT = {"context_length": 12, "vocab_size": 260, "width": 8, "heads": 2, "layers": 2}
OWN_TEXT = TEXT | {"hf_tokenizer_name": "bytes"}
POOL = {"attentional_pool": True, "attn_pooler_heads": 2, "attn_pooler_queries": 5}
T5 = {"vocab_size": 260, "d_model": 16, "d_kv": 4, "d_ff": 24, "num_layers": 4, "num_heads": 3}
CONFIGS = {
    "rn": {
        "vision_cfg": {"image_size": 64, "layers": [2, 1, 1, 1], "width": 4},
        "text_cfg": OWN_TEXT,
    },
    "vit": {"vision_cfg": VIT, "text_cfg": OWN_TEXT},
    "coca": {
        "vision_cfg": VIT | POOL | {"layers": 2, "output_tokens": True},
        "text_cfg": OWN_TEXT | {"embed_cls": True, "output_tokens": True},
        "multimodal_cfg": TEXT,
        "custom_text": True,
    },
    "t5": {
        "vision_cfg": VIT | {"layers": 1},
        "text_cfg": {
            "context_length": 12,
            "hf_model_name": "t5",
            "hf_tokenizer_name": "bytes",
            "hf_model_config": T5,
        },
    },
}
COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220), "grey": (128,) * 3}

# The flags that OpenCLIP's own tests of training share, and those of each.
ACCEPTANCE = (
    "--dataset-type synthetic --train-num-samples 16 --batch-size 4 --epochs 1 --warmup 1"
    " --lr 1e-3 --wd 0.1 --workers 2 --save-frequency 1 --zeroshot-frequency 1"
)
LOCKED_TEXT = "--lock-text --lock-text-unlocked-layers 2"
LOCKED_IMAGE = "--lock-image --lock-image-unlocked-groups 5 --accum-freq 2"


def write_configs():
    for name, config in CONFIGS.items():
        Path(f"{name}.json").write_text(json.dumps({"embed_dim": 8} | config))


def write_colours(count=16, table="pairs.csv"):
    """Noisy images in `colours/NAME/`, and a table of them with captions of unequal lengths."""
    draw, rows = np.random.default_rng(0), ["filepath\ttitle"]
    for i in range(count):
        name = list(COLOURS)[i % len(COLOURS)]
        path = Path("colours", name, f"{i}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.add(COLOURS[name], draw.integers(-30, 30, (20, 24, 3)))
        Image.fromarray(pixels.astype(np.uint8)).save(path)
        rows.append(f"{path}\t{name}{'.' * (i % 3)}")
    Path(table).write_text("\n".join(rows))


def train(name, flags):
    """Run train.py, and give the folder of the run."""
    main(["--name", name, "--log-every-n-steps", "1", "--workers", "0", *flags.split()])
    return Path("logs", name)


def logged(folder, figure):
    return [float(x) for x in re.findall(rf" {figure}: (\S+)", (folder / "out.log").read_text())]


def checkpoint(folder, epoch=1):
    return abele.load_tensors(folder / f"checkpoints/epoch_{epoch}.pt")


def first_moments(tensors):
    """After one step, each is a tenth of the gradient."""
    found = (re.fullmatch(r"__optimizer__\.state\.(.*)\.exp_avg", name) for name in tensors)
    return {match[1]: tensors[match[0]] for match in found if match}


def results(folder):
    lines = (folder / "checkpoints/results.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]
