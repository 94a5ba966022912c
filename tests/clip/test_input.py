"""Tables, images, captions, configs and flags as people give them."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import abele
from clip.architecture import Colours, read_architecture
from clip.classes import read_classes
from clip.images import Source, decode, random_box
from clip.options import parse
from clip.table import read_pairs
from clip.tokenizer import Tokenizer
from small_clips import ACCEPTANCE, CONFIGS, VIT, train, write_colours


def pairs_in(text, encoding="utf-8", separator=None):
    for name in ("a.png", "b c.png"):
        Path(name).touch()
    Path("t.csv").write_bytes(text.encode(encoding))
    pairs = read_pairs(Path("t.csv"), ("filepath", "title"), separator)
    return [(pair.image.path, pair.caption) for pair in pairs]


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_a_table_as_people_save_it(separator, encoding, end):
    lines = [
        'My "best" photos, 2024; all|||',
        "",
        '| Title |"FILEPATH"|',
        '0|"one, two; ""three""\t4"|a.png|',
        "|||",
        "",
        '1| "猫',
        'sleeps"|b c.png',
    ]
    text = end.join(lines).replace("|", separator)
    expected = [("a.png", 'one, two; "three"\t4'), ("b c.png", "猫\nsleeps")]
    assert pairs_in(text, encoding) == expected


def test_tabs_need_no_quoting():
    text = 'filepath\ttitle\na.png\t"Hi" she said, 5" tall\nb c.png\t"open'
    assert pairs_in(text) == [("a.png", '"Hi" she said, 5" tall'), ("b c.png", '"open')]


@pytest.mark.parametrize("separator", "\t,")
def test_blanks_may_follow_a_closing_quote(separator):
    text = 'filepath|title\n"a.png" |"a ""red"" ball" '.replace("|", separator)
    assert pairs_in(text) == [("a.png", 'a "red" ball')]


def test_another_separator():
    assert pairs_in("filepath|title\na.png|x,y", separator="|") == [("a.png", "x,y")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filepath,title\na.png,red, round", r"t.csv:2: 3 cells, but the header has 2"),
        ("filepath,title\n\na.png,x\nc.png,y", r"t.csv:4: there is no image c.png"),
        ("filepath,title\na.png", r"t.csv:2: the column 'title' is empty"),
        ("x\nfilepath,title,Title\na.png,x,y", r"t.csv:2: two columns are called 'title'"),
        ("filepath,title,;filepath;title", r"t.csv:1: ',' or ';' may part the cells"),
        ('filepath,title\na.png,"x\n', r"t.csv:2: its quotes do not pair up"),
        ('filepath\ttitle\na.png\t"x\nb c.png\t5"', r"t.csv:2: a quote .* takes in line 3"),
        ('title\tfilepath\n"x\ta.png\n5"\tb c.png', r"t.csv:2: a quote .* takes in line 3"),
        ('filepath\ttitle\na.png\t"x\ngone.png\t5"', r"t.csv:2: a quote .* takes in line 3"),
        ("filepath,title,notes\na.png,red, round,", r"t.csv:2: 4 cells, but the header has 3"),
        ("path,text\na.png,x", r"t.csv has no header with 'filepath' and 'title'"),
        ("filepath,title\n,\n", r"t.csv has no rows"),
        ("filepath,title\na.png,é", r"t.csv:2: this is not UTF-8"),
    ],
)
def test_a_bad_table_names_its_row(text, message):
    with pytest.raises(ValueError, match=message):
        pairs_in(text, "latin-1")


def test_paths_start_here_or_at_the_table():
    Path("set").mkdir()
    Path("set/t.csv").write_text("filepath,title\na.png,x")
    Path("set/a.png").touch()
    assert read_pairs(Path("set/t.csv"), ("filepath", "title"))[0].image.path == "set/a.png"
    Path("a.png").touch()
    with pytest.raises(ValueError, match=r"set/t.csv:2: a.png is both here and in set"):
        read_pairs(Path("set/t.csv"), ("filepath", "title"))


def test_a_damaged_image_names_its_row():
    write_colours(4)
    path = Path("colours/blue/2.png")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(SystemExit, match=r"pairs.csv:4: cannot decode colours/blue/2.png"):
        train("run", "--model vit.json --train-data pairs.csv --batch-size 4 --workers 1")


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK", "I;16"])
def test_images_of_any_mode(mode):
    is_deep = mode == "I;16"
    grey = Image.fromarray(
        np.full((9, 5), 102 * 257 if is_deep else 102, "u2" if is_deep else "u1")
    )
    grey.convert(mode).save("a.tiff")
    assert (decode([Source("a.tiff", "")], 4, None) == 102).all()


def test_evaluation_takes_the_middle():
    pixels = np.random.default_rng(0).integers(256, size=(4, 10, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("a.png")
    np.testing.assert_array_equal(decode([Source("a.png", "")], 4, None)[0], pixels[:, 3:7])


def test_random_crops_keep_nine_tenths():
    boxes = np.array([random_box(500, 400, random.Random(seed)) for seed in range(200)])
    shares = np.prod(boxes[:, 2:] - boxes[:, :2], 1) / (500 * 400)
    assert 0.895 < shares.min() < 0.91
    assert boxes.min() >= 0
    assert (boxes[:, 2:] <= [500, 400]).all()
    assert random_box(1000, 300, random.Random(0)) == (300, 0, 700, 300)


@pytest.mark.parametrize("name", ["merges.txt", "merges.txt.gz"])
def test_clips_merges(name):
    text = b"#version: 0.2\nc a\nca t</w>\n"
    Path(name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    tokenizer = Tokenizer(name, read_architecture("ViT-B-32").text)
    rows = tokenizer(["A  CAT&amp;cab", "cat " * 100])
    # Letters count from "!", and from 256 again where they end a word.
    a, b, ampersand = (256 + ord(letter) - ord("!") for letter in "ab&")
    assert rows[0, :8].tolist() == [49406, a, 513, ampersand, 512, b, 49407, 0]
    assert rows[1].tolist() == [49406, *[513] * 75, 49407]


def test_a_caption_cannot_spell_a_special_token():
    words = {"?": 0, "a": 1, "<": 2, "end": 3, ">": 4, "<end>": 5}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    fields = {
        "version": "1.0",
        "added_tokens": [{"id": 5, "content": "<end>", "special": True, **flags}],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["a", 1], "sep": ["<end>", 5]},
        "model": {"type": "WordLevel", "vocab": words, "unk_token": "?"},
    }
    Path("tokenizer.json").write_text(json.dumps(fields))
    tokenizer = Tokenizer(".", read_architecture("vit.json").text)
    assert tokenizer(["<end>"])[0, :6].tolist() == [1, 2, 3, 4, 5, 0]


def test_numbered_classes_take_their_names_in_order():
    for number in (10, 2):
        Path("set", str(number)).mkdir(parents=True)
        for name in ("a.JPEG", "._a.JPEG", "notes.txt"):
            Path("set", str(number), name).touch()
    with pytest.raises(ValueError, match="numbered; give --zeroshot-classnames"):
        read_classes(Path("set"), None, None)
    Path("names.txt").write_text("\ufefftwo {}\r\n\r\nten\r\n")
    Path("forms.json").write_text('["{0} {}"]')
    classes = read_classes(Path("set"), Path("names.txt"), Path("forms.json"))
    assert [image.path for image in classes.images] == ["set/2/a.JPEG", "set/10/a.JPEG"]
    assert classes.prompts == [["{0} two {}"], ["{0} ten"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ls_init_value": 0.1}, "vision_cfg: 'ls_init_value' is unknown"),
        ({"width": "16"}, "vision_cfg: 'width' cannot be '16'"),
        ({"head_width": 32}, "cannot be divided among its heads"),
        ({"layers": [1, 2]}, "must be four positive numbers"),
        ({"attentional_pool": True}, "just where there is a 'multimodal_cfg'"),
    ],
)
def test_a_bad_config_names_its_key(change, message):
    config = CONFIGS["vit"] | {"embed_dim": 8, "vision_cfg": VIT | change}
    Path("bad.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=message):
        read_architecture("bad.json")


def test_the_hubs_config_gives_the_colours():
    model = json.loads(Path("vit.json").read_text())
    images = {"mean": [0.5] * 3, "std": [0.25] * 3, "interpolation": "bicubic"}
    Path("hub.json").write_text(json.dumps({"model_cfg": model, "preprocess_cfg": images}))
    assert read_architecture("hub.json").colours == Colours((0.5,) * 3, (0.25,) * 3)
    images["resize_mode"] = "squash"
    Path("hub.json").write_text(json.dumps({"model_cfg": model, "preprocess_cfg": images}))
    with pytest.raises(ValueError, match="'resize_mode' is 'squash'"):
        read_architecture("hub.json")


def test_adams_defaults_follow_the_models_name():
    for model, expected in {"coca_ViT-B-32": (0.98, 1e-6), "vit/RN50.json": (0.999, 1e-8)}.items():
        options = parse(["--train-data", "x", "--model", model])
        assert (options.beta2, options.eps) == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model RN51", "RN51 is no file, and none of RN50"),
        ("--batch-size 17", "a step takes 17 samples, but there are 16"),
        ("--lr nan", "'nan' is not a number of at least 0"),
        ("--lock-text-unlocked-layers 1", "needs --lock-text"),
        ("--model rn.json --lock-image --lock-image-unlocked-groups 1", "locked whole"),
        ("--pretrained other.safetensors", "other.safetensors does not fit the model"),
        ("--resume other.safetensors", "other.safetensors is no checkpoint"),
        ("--resume newer.pt", "newer.pt has version 2"),
        ("--resume zipped.pt", "zipped.pt was written by PyTorch"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_leaves_nothing(flags, message, capsys):
    abele.save_tensors("other.safetensors", {"x": np.zeros(2)})
    abele.save_tensors("newer.pt", {}, {"clip.checkpoint_version": "2"})
    Path("zipped.pt").write_bytes(b"PK\3\4" + bytes(40))
    with pytest.raises(SystemExit) as ending:
        train("run", f"{ACCEPTANCE} --model vit.json {flags}")
    assert message in f"{ending.value}{capsys.readouterr().err}"
    assert not Path("logs").exists()
