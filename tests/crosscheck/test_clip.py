"""examples/clip against OpenCLIP, at full size."""

import copy
import json
import math
import shutil
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
import transformers
from PIL import Image

import abele
from abele import nn
from clip.architecture import CONFIGS, read_architecture
from clip.images import Source, decode
from clip.objective import Objective
from clip.options import parse
from clip.programs import new_model
from clip.table import read_pairs
from clip.tokenizer import Tokenizer
from clip.weights import load_pretrained, load_pretrained_text
from common import hub
from make_fashion import write_fashion
from small_clips import (
    ACCEPTANCE,
    LOCKED_IMAGE,
    LOCKED_TEXT,
    checkpoint,
    logged,
    results,
    train,
    write_colours,
    write_configs,
)

MERGES = str(Path(open_clip.__file__).with_name("bpe_simple_vocab_16e6.txt.gz"))
REAL_T5 = "google/flan-t5-small"
CAPTIONS = [
    "A photo of two CATS, who're asleep.",
    "  caf\u00c3\u00a9 &amp;amp; \u201ccr\u00e8me\u201d\tin 2024!!! \u732b \U0001f408",
    "far too long " * 40,
]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    # It holds gigabytes.
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ("RN50", 102_007_137),
        ("coca_ViT-B-32", 253_560_065),
        (f"mt5-base-ViT-B-32 {LOCKED_TEXT}", 365_708_673),
        (f"ViT-B-32 {LOCKED_IMAGE}", 151_277_313),
        ("ViT-B-32 --torchscript", 151_277_313),
    ],
)
def test_the_five_acceptance_runs(flags, count):
    folder = train("run", f"{ACCEPTANCE} --model {flags}")
    assert f" {count:,} parameters" in (folder / "out.log").read_text()
    rates = [1e-3, 1e-3] if "accum" in flags else [1e-3, 1e-3, 7.5e-4, 2.5e-4]
    assert logged(folder, "lr") == pytest.approx(rates)
    assert all(np.isfinite(array).all() for array in checkpoint(folder).values())
    if "mt5" not in flags:
        losses = logged(folder, "contrastive_loss" if "coca" in flags else "loss")
        assert losses == pytest.approx([math.log(16 / len(rates))] * len(rates), 1e-4)


def test_a_small_clip_learns_fashion_mnist():
    write_fashion(Path("/usr/share/datasets/fashion-mnist"), Path())
    data = "--model fashion-ViT --train-data train.csv --imagenet-val test --workers 2"
    folder = train("run", f"{data} --batch-size 128 --epochs 3 --lr 2e-3 --warmup 100 --wd 0.1")
    assert results(folder)[-1]["imagenet-zeroshot-val-top1"] > 0.8


def their_model(name):
    """OpenCLIP's, from its own config, and the config of ours. Neither has dropout."""
    if "mt5" not in name:
        return open_clip.create_model(name), name
    config = json.loads((CONFIGS / f"{name}.json").read_text())
    sizes = config["text_cfg"]["hf_model_config"]
    sizes["dropout_rate"] = 0
    Path("still.json").write_text(json.dumps(config))
    # OpenCLIP builds a decoder too, and drops it.
    transformers.MT5Config(**sizes, num_decoder_layers=1).save_pretrained("mt5")
    text = open_clip.get_model_config(name)["text_cfg"]
    text |= {"hf_model_name": "mt5", "hf_proj_type": "mlp", "hf_model_pretrained": False}
    return open_clip.create_model(name, text_cfg=text), "still.json"


def their_figures(model, images, tokens):
    scaled = (images / 255 - open_clip.OPENAI_DATASET_MEAN) / open_clip.OPENAI_DATASET_STD
    tokens = torch.tensor(tokens).long()
    found = model(torch.tensor(scaled).to(model.logit_scale.dtype).permute(0, 3, 1, 2), tokens)
    if not isinstance(found, dict):
        return open_clip.ClipLoss()(*found), found[0], found[1]
    found |= {"logits": found["logits"][:, :-1], "labels": tokens[:, 1:]}
    loss = sum(open_clip.CoCaLoss(2.0, 1.0)(**found))
    return loss, found["image_features"], found["text_features"]


def distance(ours, theirs):
    return float(torch.dist(torch.tensor(ours), theirs))


def worst_error(gradients, model):
    """Relative to the norm of each of the model's own gradients."""
    own = {path: parameter.grad for path, parameter in model.named_parameters()}
    assert own.keys() == gradients.keys()
    # Some cancel to nothing, such as that of a bias before a softmax.
    floor = 1e-4 * max(float(gradient.norm()) for gradient in own.values())
    return max(distance(gradients[k], g) / max(float(g.norm()), floor) for k, g in own.items())


@pytest.mark.parametrize("name", ["RN50", "ViT-B-32", "coca_ViT-B-32", "mt5-base-ViT-B-32"])
def test_features_losses_and_gradients(name, capsys):
    torch.manual_seed(0)
    theirs, config = their_model(name)
    with torch.no_grad():
        # Gains and biases that start alike would hide a mix-up. CoCa's head starts unset.
        for path, parameter in theirs.named_parameters():
            if parameter.ndim == 1:
                parameter.add_(0.1 * torch.randn_like(parameter))
            elif path == "text_decoder.text_projection":
                parameter.normal_(std=512**-0.5)
    abele.save_tensors("theirs.safetensors", theirs.state_dict())
    ours = new_model(parse(["--model", config, "--train-data", "unread"]))
    load_pretrained(ours, "theirs.safetensors")
    coarse = np.random.default_rng(0).integers(256, size=(3, 4, 4, 3), dtype=np.uint8)
    images = np.stack([Image.fromarray(each).resize((224, 224)) for each in coarse])
    tokens = Tokenizer(MERGES, read_architecture("ViT-B-32").text)(CAPTIONS)
    tokens = tokens[:, -ours.sizes.text.context_length :]

    @abele.jit
    def step(images, tokens):
        def loss():
            with nn.mode(training=True):
                return Objective(ours)(images, tokens)["loss"]

        features = ours.encode_image(images), ours.encode_text(tokens)
        return features, nn.value_and_grad(loss, ours.parameters())()

    features, (loss, gradients) = step(images, tokens)
    rounded = copy.deepcopy(theirs) if name == "RN50" else None
    theirs = theirs.double()
    with torch.no_grad():
        expected = their_figures(theirs.eval(), images, tokens)[1:]
    their_loss = their_figures(theirs.train(), images, tokens)[0]
    their_loss.backward()

    apart, error = max(map(distance, features, expected)), worst_error(gradients, theirs)
    report, limit = f"{name}: features {apart:.1e}, gradients {error:.1e}", 1e-4
    if rounded:
        # Rounding puts a few of its millions of ReLUs on the other side of 0, in any float32 run.
        their_figures(rounded.train(), images, tokens)[0].backward()
        own = worst_error({k: p.grad.numpy() for k, p in rounded.named_parameters()}, theirs)
        report, limit = f"{report}, PyTorch's in float32 {own:.1e}", 4 * own
    with capsys.disabled():
        print(f"\n{report}")
    assert apart < 1e-5
    assert loss == pytest.approx(their_loss.item(), 1e-5)
    assert error < limit
    for path, statistic in theirs.named_buffers():
        if path in (state := ours.parameters_and_state()):
            np.testing.assert_allclose(state[path].value, statistic, 1e-4, 1e-6, err_msg=path)


def keep_relus_from_zero(weights):
    """Switch each channel of a batch norm well on or off.

    A ReLU's input that rounds to the other side of 0 changes the gradient, and so all later steps.
    """
    for path in weights:
        if (norm := path.removesuffix("running_mean")) != path:
            channels = np.arange(weights[path].size)
            weights[f"{norm}weight"] = np.full(channels.shape, 0.1, np.float32)
            weights[f"{norm}bias"] = np.where(channels % 4 == 3, -3, 1).astype(np.float32)
    return weights


def refuse_near_zero(_relu, inputs):
    assert inputs[0].abs().min() > 1e-4


@pytest.mark.parametrize("name", ["vit", "rn", "coca"])
def test_steps_follow_theirs_and_they_load_the_result(name, monkeypatch):
    write_configs()
    write_colours(8)
    flags = f"--model {name}.json --train-data pairs.csv --batch-size 8 --epochs 5 --warmup 2"
    flags += " --lr 1e-2 --wd 2 --eps 1e-3 --beta2 0.9 --grad-clip-norm 1 --force-quick-gelu"
    ours = new_model(parse(flags.split()))
    ours.save("drawn.safetensors")
    start = keep_relus_from_zero(abele.load_tensors("drawn.safetensors"))
    abele.save_tensors("start.safetensors", start)
    size = ours.sizes.vision.image_size
    monkeypatch.setattr("clip.images.random_box", lambda *_: (0, 0, size, size))
    images = np.random.default_rng(0).integers(256, size=(8, size, size, 3), dtype=np.uint8)
    pairs = read_pairs(Path("pairs.csv"), ("filepath", "title"))
    for pair, pixels in zip(pairs, images, strict=True):
        Image.fromarray(pixels).save(pair.image.path)
    folder = train("run", f"{flags} --pretrained start.safetensors")

    def theirs_from(path):
        config = json.loads(Path(f"{name}.json").read_text())
        config.pop("custom_text", None)
        model = (open_clip.CoCa if name == "coca" else open_clip.CLIP)(**config, quick_gelu=True)
        open_clip.load_checkpoint(model, str(path))
        return model

    theirs = theirs_from("start.safetensors").train()
    for module in theirs.modules():
        if isinstance(module, torch.nn.ReLU):
            module.register_forward_pre_hook(refuse_near_zero)
    tokens = Tokenizer("bytes", ours.sizes.text)([pair.caption for pair in pairs])
    groups = [{"params": [p], "weight_decay": 2 * (p.ndim > 1)} for p in theirs.parameters()]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.9), eps=1e-3)
    for share in (0.5, 1, 1, 0.75, 0.25):
        for group in groups:
            group["lr"] = 1e-2 * share
        optimizer.zero_grad()
        their_figures(theirs, images, tokens)[0].backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1)
        optimizer.step()
    found = theirs_from(folder / "open_clip_model.safetensors").state_dict()
    torch.testing.assert_close(found, theirs.state_dict(), rtol=0, atol=1e-4)


def test_tokens():
    ours = Tokenizer(MERGES, read_architecture("ViT-B-32").text)
    texts = [*CAPTIONS, *open_clip.IMAGENET_CLASSNAMES]
    np.testing.assert_array_equal(ours(texts), open_clip.tokenize(texts))


@pytest.mark.parametrize("shape", [(300, 451), (333, 250), (97, 100)])
def test_the_pixels_of_evaluation(shape):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype="u1"))
    image.save("a.png")
    theirs = open_clip.image_transform(224, False, mean=(0, 0, 0), std=(1, 1, 1))(image)
    ours = decode([Source("a.png", "")], 224, None)[0]
    np.testing.assert_array_equal(ours, (255 * theirs).round().permute(1, 2, 0))


def test_a_real_t5_and_its_tokenizer():
    config = json.loads((CONFIGS / "mt5-base-ViT-B-32.json").read_text())
    sizes, real = (
        config["text_cfg"]["hf_model_config"],
        transformers.AutoConfig.from_pretrained(REAL_T5),
    )
    sizes |= {key: getattr(real, key) for key in sizes}
    Path("small.json").write_text(json.dumps(config))
    ours = new_model(parse(["--model", "small.json", "--train-data", "unread"]))
    load_pretrained_text(ours, REAL_T5)

    texts = [CAPTIONS[0], CAPTIONS[2].strip()]
    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL_T5)
    inputs = tokenizer(
        texts, padding="max_length", max_length=77, truncation=True, return_tensors="pt"
    )
    pieces = str(hub.find_folder(REAL_T5, ["spiece.model"]) / "spiece.model")
    for source in (REAL_T5, pieces):
        np.testing.assert_array_equal(Tokenizer(source, ours.sizes.text)(texts), inputs.input_ids)
    with torch.no_grad():
        expected = transformers.T5EncoderModel.from_pretrained(REAL_T5)(**inputs).last_hidden_state
    found = abele.jit(ours.text.transformer)(inputs.input_ids.int().numpy())
    np.testing.assert_allclose(found, expected, 0, 1e-4)
