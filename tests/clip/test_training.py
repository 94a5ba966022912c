"""Whole runs of examples/clip, on scaled-down models."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import abele
import train as script
from abele import nn
from clip.objective import Objective
from clip.options import parse
from clip.programs import new_model
from clip.t5 import bucket_of
from small_clips import (
    ACCEPTANCE,
    LOCKED_IMAGE,
    LOCKED_TEXT,
    checkpoint,
    first_moments,
    logged,
    results,
    train,
    write_colours,
)

KEPT = Path(__file__).parent / "kept"
ONE_STEP = "--train-data pairs.csv --epochs 1 --warmup 1 --lr 1e-2"


def model_for(flags):
    return new_model(parse(f"--train-data unread {flags}".split()))


def assert_close(found, expected, scale=1):
    """Gradients that cancel to nothing, such as those of the keys' biases, are rounding alone."""
    assert found.keys() == expected.keys()
    floor = 1e-6 * max(np.abs(array).max() for array in expected.values())
    for name, array in expected.items():
        tolerance = floor + 1e-4 * np.abs(array).max()
        np.testing.assert_allclose(found[name] * scale, array, 0, tolerance, err_msg=name)


def assert_equal(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, name)


def use_replicas(monkeypatch, count):
    for name in ("POPDIST_NUM_TOTAL_REPLICAS", "POPDIST_NUM_LOCAL_REPLICAS"):
        monkeypatch.setenv(name, str(count))


@pytest.mark.parametrize(
    "flags",
    [
        "rn.json",
        "coca.json",
        f"t5.json {LOCKED_TEXT}",
        f"vit.json {LOCKED_IMAGE}",
        "vit.json --torchscript",
    ],
)
def test_the_five_acceptance_runs(flags):
    folder = train("run", f"{ACCEPTANCE} --model {flags}")
    accumulates = "accum" in flags
    rates = [1e-3, 1e-3] if accumulates else [1e-3, 1e-3, 7.5e-4, 2.5e-4]
    assert logged(folder, "lr") == pytest.approx(rates)
    losses = logged(folder, "contrastive_loss" if "coca" in flags else "loss")
    if "t5" in flags:
        # Dropout sets the equal texts apart, and no guess among them beats an even one.
        assert min(losses) > math.log(4)
    else:
        assert losses == pytest.approx([math.log(8 if accumulates else 4)] * len(rates), 1e-4)
    if "coca" in flags:
        assert np.all(np.diff(logged(folder, "caption_loss")) < 0)
    assert "warmup: 1\n" in (folder / "params.txt").read_text()
    saved = checkpoint(folder)
    assert saved["__optimizer__.updates"] == len(rates)
    assert all(np.isfinite(array).all() for array in saved.values())
    model_for(f"--model {flags}").load(folder / "open_clip_model.safetensors")


@pytest.mark.parametrize(
    ("flags", "part", "total", "trained"),
    [
        ("RN50", "visual", 102_007_137, 38_316_896),
        (f"ViT-B-32 {LOCKED_IMAGE}", "visual", 151_277_313, 28_746_240),
        ("coca_ViT-B-32", "text_decoder", 253_560_065, 100_967_424),
        (f"mt5-base-ViT-B-32 {LOCKED_TEXT}", "text", 365_708_673, 14_978_816),
    ],
)
def test_the_published_parameter_counts(flags, part, total, trained):
    model = model_for(f"--model {flags}")
    assert sum(math.prod(p.shape) for p in model.parameters().values()) == total
    own = model.select(part).parameters().values()
    assert sum(math.prod(p.shape) for p in own if not p.frozen) == trained


@pytest.mark.parametrize("model", ["vit", "coca"])
def test_accumulated_and_replicated_gradients_are_one_big_batchs(model, monkeypatch):
    write_colours(8)

    def step(name, flags):
        folder = train(name, f"--model {model}.json {ONE_STEP} {flags}")
        return logged(folder, "loss"), first_moments(checkpoint(folder))

    loss, expected = step("whole", "--batch-size 8")
    found = [step("parts", "--batch-size 2 --accum-freq 4")]
    use_replicas(monkeypatch, 2)
    found.append(step("shared", "--batch-size 4 --gather-with-grad"))
    found.append(step("both", "--batch-size 2 --accum-freq 2 --gather-with-grad --local-loss"))
    for own_loss, gradients in found:
        assert own_loss == pytest.approx(loss, 1e-5)
        assert_close(gradients, expected)


def test_a_gather_without_gradients_leaves_the_towers_a_share(monkeypatch):
    write_colours(8)
    flags = f"--model vit.json {ONE_STEP} --batch-size"
    expected = first_moments(checkpoint(train("whole", f"{flags} 8")))
    use_replicas(monkeypatch, 4)
    found = first_moments(checkpoint(train("shared", f"{flags} 2")))
    assert found.pop("logit_scale") == pytest.approx(expected.pop("logit_scale"), 1e-4)
    assert_close(found, expected, scale=4)


def test_synchronised_norms_make_replicas_one_big_batch(monkeypatch):
    write_colours(8)
    flags = f"--model rn.json {ONE_STEP} --use-bn-sync --gather-with-grad --batch-size"
    expected = checkpoint(train("whole", f"{flags} 8"))
    use_replicas(monkeypatch, 2)
    found = checkpoint(train("shared", f"{flags} 4"))
    assert_close(first_moments(found), first_moments(expected))
    assert_close(*({k: v for k, v in t.items() if "running" in k} for t in (found, expected)))


@pytest.mark.cpu_only
def test_two_processes_train_and_evaluate_as_one():
    write_colours(10)
    flags = f"--model vit.json {ONE_STEP} --val-data pairs.csv --gather-with-grad --torchscript"
    alone = train("alone", f"{flags} --batch-size 8")
    launch = [Path(abele.__file__).parents[2] / "bin/abele-launch", "--num-instances", "2"]
    own = f"{flags} --batch-size 4 --workers 1 --name two".split()
    subprocess.run([*launch, sys.executable, script.__file__, *own], check=True, timeout=300)
    assert_close(first_moments(checkpoint(Path("logs/two"))), first_moments(checkpoint(alone)))
    assert results(Path("logs/two")) == results(alone)


@pytest.mark.parametrize(
    ("flags", "tower", "free"),
    [
        (
            f"vit.json {LOCKED_IMAGE}",
            "visual.",
            (*(f"transformer.resblocks.{i}." for i in range(2, 6)), "ln_post", "proj"),
        ),
        (
            f"t5.json {LOCKED_TEXT}",
            "text.",
            ("transformer.block.2.", "transformer.block.3.", "transformer.final", "proj"),
        ),
        ("t5.json --lock-text", "text.", ("proj",)),
        ("rn.json --lock-image --accum-freq 2", "visual.", ()),
        ("rn.json --lock-image --lock-image-freeze-bn-stats", "visual.", ()),
    ],
)
def test_frozen_weights_stay_and_have_no_state(flags, tower, free):
    write_colours(8)
    model = model_for(f"--model {flags}")
    saved = checkpoint(train("run", f"--model {flags} {ONE_STEP} --batch-size 4"))
    trained = {
        name
        for name in model.parameters()
        if not name.startswith(tower) or name.removeprefix(tower).startswith(free)
    }
    assert first_moments(saved).keys() == trained
    everything = model.parameters_and_state()
    moved = {name for name, p in everything.items() if not np.array_equal(p.value, saved[name])}
    statistics = set() if "bn-stats" in flags else everything.keys() - model.parameters().keys()
    assert moved == trained | statistics
    if statistics:
        # Once for each batch, though the gradient runs it again.
        assert saved["visual.bn1.num_batches_tracked"] == 2


def test_the_scale_is_clamped():
    model = model_for("--model vit.json")
    model.logit_scale.value = 7.0
    model.save("hot.safetensors")
    folder = train("run", f"{ACCEPTANCE} --workers 0 --model vit.json --pretrained hot.safetensors")
    assert logged(folder, "logit_scale")[:2] == pytest.approx([math.exp(7), 100], 1e-5)


def test_resuming_exporting_and_workers_change_no_bit():
    write_colours()
    flags = "--model t5.json --train-data pairs.csv --batch-size 2 --accum-freq 2 --epochs 3"
    flags += " --warmup 2 --lr 1e-2"
    unbroken = train("unbroken", flags)
    exported = train("exported", f"{flags} --torchscript --workers 2")
    assert_equal(checkpoint(exported, 3), checkpoint(unbroken, 3))
    assert logged(exported, "loss") == logged(unbroken, "loss")
    assert abele.load(exported / "program.abele").streams["tokens"].shape == (4, 12)

    with pytest.raises(SystemExit, match="exists; give another --name, or --resume latest"):
        train("exported", flags)
    for epoch in (2, 3):
        (exported / f"checkpoints/epoch_{epoch}.pt").unlink()
    train("exported", f"{flags} --resume latest --delete-previous-checkpoint")
    assert_equal(checkpoint(exported, 3), checkpoint(unbroken, 3))
    assert logged(exported, "loss")[12:] == logged(unbroken, "loss")[4:]
    assert [path.name for path in (exported / "checkpoints").iterdir()] == ["epoch_3.pt"]


def test_t5s_buckets():
    starts = {0: 0, 7: 7, 8: 8, 11: 8, 12: 9, 16: 10, 23: 11, 32: 12, 46: 13, 64: 14, 91: 15}
    for reach, bucket in {**starts, 15: 9, 63: 13, 90: 14, 500: 15}.items():
        assert (bucket_of(-reach), bucket_of(reach)) == (bucket, bucket + 16 * (reach > 0))


def test_both_passes_of_an_accumulated_step_drop_alike():
    model = model_for("--model t5.json")
    weight = model.text.transformer.embed_tokens.weight
    draw = np.random.default_rng(0)
    batch = draw.integers(256, size=(4, 16, 16, 3), dtype=np.uint8), draw.integers(1, 9, (4, 12))

    @abele.jit
    def step(images, tokens):
        def loss():
            with nn.mode(training=True, seed=abele.constant([1, 2], abele.uint32)):
                return Objective(model, parts=2)(images, tokens)["loss"]

        return nn.value_and_grad(loss, {"w": weight})()

    start, gradient = weight.value.copy(), step(*batch)[1]["w"]
    slope, losses = np.linalg.norm(gradient), []
    for distance in (0.01, -0.01):
        weight.value = start + distance * gradient / slope
        losses.append(step(*batch)[0])
    assert (losses[0] - losses[1]) / 0.02 == pytest.approx(slope, 1e-2)


def test_resuming_with_other_flags():
    write_colours()
    flags = "--model vit.json --train-data pairs.csv --warmup 0 --lr 1e-2 --batch-size 2 --epochs"
    folder = train("run", f"{flags} 1")
    again = f"{flags} 2 --resume latest"
    for change, message in {
        "--force-quick-gelu": "with another --force-quick-gelu",
        "--image-std 1 1 1": "with another --image-std",
        "--lock-image": "with other weights frozen",
        "--lr 1e30 --delete-previous-checkpoint": "has diverged",
    }.items():
        with pytest.raises(SystemExit, match=message):
            train("run", f"{again} {change}")
    train("run", f"{again} --batch-size 8 --precision fp16")
    # The second of two epochs starts half of the way down the cosine.
    assert logged(folder, "lr")[-2] == pytest.approx(5e-3)
    flags_then = (folder / "params.txt").read_text()
    train("run", "--model vit.json --val-data pairs.csv --val-frequency 0 --resume latest")
    assert results(folder)[0]["epoch"] == 2
    assert (folder / "params.txt").read_text() == flags_then
    with pytest.raises(SystemExit, match="has no checkpoint to evaluate"):
        train("typo", "--model vit.json --val-data pairs.csv --resume latest")


def test_a_checkpoint_of_version_1_resumes():
    flags = f"{ACCEPTANCE} --workers 0 --model {KEPT / 'model.json'} --epochs 2 --lr 0"
    after = checkpoint(train("run", f"{flags} --resume {KEPT / 'epoch_1.pt'}"), 2)
    before = abele.load_tensors(KEPT / "epoch_1.pt")
    assert after.keys() == before.keys()
    assert (before["__optimizer__.updates"], after["__optimizer__.updates"]) == (4, 8)
    assert_equal(*({k: v for k, v in t.items() if "__" not in k} for t in (after, before)))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_it_learns_to_tell_colours_apart(precision):
    write_colours(32)
    Path("plain.txt").write_text("{}\n{}..\n")
    data = "--model vit.json --imagenet-val colours --zeroshot-templates plain.txt --batch-size 8"
    folder = train(
        "run",
        f"{data} --train-data pairs.csv --epochs 25 --warmup 10 --lr 5e-3 --grad-clip-norm 1"
        f" --zeroshot-frequency 10 --save-frequency 0 --precision {precision}",
    )
    assert [each["epoch"] for each in results(folder)] == [10, 20, 25]
    assert results(folder)[-1]["imagenet-zeroshot-val-top1"] == 1
    again = train("again", f"{data} --resume {folder}/checkpoints/epoch_25.pt")
    assert results(again) == results(folder)[-1:]
