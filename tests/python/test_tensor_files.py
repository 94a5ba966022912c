"""safetensors files, against the format's own package."""

import gc
import json
import os
import resource
import stat
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import abele
from streaming import assert_same

PLAIN = ["bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
PLAIN += ["float16", "float32", "float64"]
NARROW = {
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def every_dtype():
    dtypes = [*map(np.dtype, PLAIN), *(np.dtype(getattr(ml_dtypes, name)) for name in NARROW)]
    shapes = [(), (0, 3), (3,), (2, 1, 3)]
    values = np.array([1, 0, 6, 3, 0.5, 12])
    return {
        f'{dtype.name}/{shape}é\n"': values[: np.prod(shape, dtype=int)]
        .reshape(shape)
        .astype(dtype)
        for dtype in dtypes
        for shape in shapes
    }


def assert_same_bits(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, array in expected.items():
        assert abele.dtype.as_dtype(actual[name]) is abele.dtype.as_dtype(array), name
        assert (actual[name].shape, actual[name].tobytes()) == (array.shape, array.tobytes()), name


def test_the_file_is_the_package_s_to_the_byte(path):
    abele.save_tensors(path, every_dtype(), {"format": "pt"})
    assert path.read_bytes() == safetensors.numpy.save(every_dtype(), {"format": "pt"})


def test_the_package_s_files_are_read(path):
    metadata = {"a": "", "é": '"\n'}
    safetensors.numpy.save_file(every_dtype(), path, metadata)
    loaded = abele.load_tensors(path)
    assert_same_bits(loaded, every_dtype())
    assert loaded.metadata == metadata


def test_popxl_s_float8_is_saved_under_the_fnuz_names(path):
    codes = np.uint8([0x3C, 0x80])
    kinds = {"a": abele.float8_143, "b": abele.float8_152}
    abele.save_tensors(path, {name: codes.view(kind.as_numpy()) for name, kind in kinds.items()})
    saved = dict(safetensors.deserialize(path.read_bytes()))
    assert [saved[name]["dtype"] for name in kinds] == ["F8_E4M3FNUZ", "F8_E5M2FNUZ"]


def test_arrays_count_by_their_values(path):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    arrays = {"t": x.T, "r": x[::-1, ::2], "b": np.broadcast_to(x[0], (2, 4)), "e": x.astype(">f4")}
    abele.save_tensors(path, arrays | {"list": [1, 2], "number": 0.5})
    loaded = safetensors.numpy.load_file(path)
    for name, array in arrays.items():
        assert_same(loaded[name], array.astype(np.float32))
    assert (loaded["list"].tolist(), loaded["number"].tolist()) == ([1, 2], 0.5)


def test_no_tensors(path):
    abele.save_tensors(path, {})
    assert safetensors.numpy.load_file(path) == abele.load_tensors(path) == {}


def test_arrays_are_mapped_and_outlive_their_file(path):
    abele.save_tensors(path, {"x": np.arange(5000)})
    x = abele.load_tensors(path)["x"]
    gc.collect()
    assert not x.flags.writeable
    assert os.fspath(path) in open_mappings()
    abele.save_tensors(path, {"x": x[::-1]})
    assert (x[1], abele.load_tensors(path)["x"][1]) == (1, 4998)
    del x
    assert os.fspath(path) not in open_mappings()


def open_mappings():
    return Path("/proc/self/maps").read_text()


def file_of(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def entry(dtype="U8", shape=(2,), offsets=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_unusual_but_legal_files(path):
    header = {"z": entry("I32", (1,), (1, 5)), "a": entry(shape=(), offsets=(0, 1)) | {"extra": 1}}
    text = b" \n" + json.dumps(header | {"__metadata__": None}).encode() + b"\t "
    path.write_bytes(file_of(text, b"\7\1\1\0\0"))
    assert_same_bits(abele.load_tensors(path), safetensors.numpy.load_file(path))
    assert abele.jit(lambda z: z + 1)(abele.load_tensors(path)["z"]).tolist() == [258]


ONE = json.dumps(entry()).encode()
DAMAGED = [
    ("only 0 bytes", b""),
    ("only 7 bytes", bytes(7)),
    ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\n"),
    ("zip archive", b"PK\3\4" + bytes(30)),
    ("claims 100000001 bytes", (10**8 + 1).to_bytes(8, "little") + b"{}"),
    ("cut short, within its header", file_of({"a": entry()})[:-1]),
    ("not JSON", file_of(b'{"a"')),
    ("not JSON in UTF-8", file_of(b'{"\xff":' + ONE + b"}", b"ab")),
    ("zero byte", file_of(b"{}\0x")),
    ("not a JSON object", file_of([])),
    ("nested too deeply", file_of(b'{"a":' + b"[" * 10**5)),
    ("key 'a' twice", file_of(b'{"a":' + ONE + b',"a":' + ONE + b"}", b"ab")),
    ("metadata does not map strings", file_of({"__metadata__": {"a": 1}})),
    ("'a' is not described", file_of({"a": 1})),
    ("'a' has no dtype", file_of({"a": entry(dtype=7)}, b"ab")),
    ('"C64", which Abele lacks', file_of({"a": entry("C64", (1,), (0, 8))}, bytes(8))),
    ("sizes as its shape", file_of({"a": entry(shape=(-2,))}, b"ab")),
    ("sizes as its shape", file_of({"a": entry(shape=(2.0,))}, b"ab")),
    ("sizes as its shape", file_of({"a": entry(shape=(2**63, 0), offsets=(0, 0))})),
    ("more than 64 numbers", file_of({"a": entry(shape=(1,) * 64 + (2,))}, b"ab")),
    ("too large to address", file_of({"a": entry(shape=(0, 2**62, 4), offsets=(0, 0))})),
    ("1 data_offsets", file_of({"a": entry(offsets=(2,))}, b"ab")),
    ("takes 2 bytes, but has -2", file_of({"a": entry(offsets=(2, 0))}, b"ab")),
    ("starts at byte 1 of the data, and not at 0", file_of({"a": entry(offsets=(1, 3))}, b"abc")),
    ("starts at byte 1 .* not at 2", file_of({"a": entry(), "b": entry(offsets=(1, 3))}, b"abc")),
    ("before the end of tensor 'a'", file_of({"a": entry(shape=(2**60,), offsets=(0, 2**60))})),
    ("1 bytes after its last tensor", file_of({"a": entry()}, b"abc")),
]


@pytest.mark.parametrize(("cause", "contents"), DAMAGED, ids=[row[0] for row in DAMAGED])
def test_a_damaged_file_is_refused_with_the_cause(path, cause, contents):
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=f"load_tensors: .*model.safetensors.*{cause}"):
        abele.load_tensors(path)


def test_what_is_no_file_is_named(tmp_path, path):
    with pytest.raises(RuntimeError, match=r"model\.safetensors: No such file"):
        abele.load_tensors(tmp_path)
    with pytest.raises(RuntimeError, match="absent/x: No such file"):
        abele.save_tensors(tmp_path / "absent/x", {})
    os.mkfifo(path)
    with pytest.raises(RuntimeError, match="not a file"):
        abele.load_tensors(path)
    for place in (path, tmp_path):
        with pytest.raises(RuntimeError, match="not a file"):
            abele.save_tensors(place, {"a": 1, "b": 2}, max_shard_bytes=1)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("error", "text", "arguments"),
    [
        (ValueError, "cannot be named '__metadata__'", ({"__metadata__": 1},)),
        (ValueError, "is not UTF-8", ({"\udc80": 1},)),
        (ValueError, "max_shard_bytes must be positive", ({}, None, 0)),
        (TypeError, "name must be a str, not int", ({1: 1},)),
        (TypeError, "metadata must be a str, not float", ({}, {"loss": 0.5})),
        (TypeError, "complex", ({"z": np.complex64(1)},)),
        (TypeError, "expected a mapping", ([1],)),
    ],
)
def test_a_refused_save_leaves_the_older_file(tmp_path, path, error, text, arguments):
    abele.save_tensors(path, {"old": 1})
    with pytest.raises(error, match=f"save_tensors: .*{text}"):
        abele.save_tensors(path, *arguments)
    assert (list(tmp_path.iterdir()), list(abele.load_tensors(path))) == ([path], ["old"])


@pytest.mark.parametrize("max_shard_bytes", [None, 100])
def test_a_full_disk_leaves_the_older_files(tmp_path, path, max_shard_bytes):
    abele.save_tensors(path, {"a": np.ones(20), "b": np.ones(20)}, max_shard_bytes=max_shard_bytes)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(RuntimeError, match=r"cannot write .*safetensors: File too large"):
            abele.save_tensors(path, {"a": np.zeros(20), "b": np.zeros(999)}, None, max_shard_bytes)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_saving_follows_a_link_and_keeps_a_file_private(tmp_path, path):
    real = tmp_path / "real"
    real.touch(0o600)
    path.symlink_to(real)
    abele.save_tensors(path, {"x": 1})
    assert path.is_symlink()
    assert (list(abele.load_tensors(real)), stat.S_IMODE(real.stat().st_mode)) == (["x"], 0o600)


def layers():
    return {
        name: np.full(size, size, np.uint8)
        for name, size in zip("abcd", (4, 6, 30, 1), strict=True)
    }


def test_shards(tmp_path, path):
    abele.save_tensors(path, {"old": 1})
    abele.save_tensors(path, layers(), {"format": "pt"}, max_shard_bytes=10)
    index = tmp_path / "model.safetensors.index.json"
    first, second, third = (f"model-0000{k}-of-00003.safetensors" for k in (1, 2, 3))
    assert json.loads(index.read_text()) == {
        "metadata": {"total_size": 41},
        "weight_map": {"a": first, "b": first, "c": second, "d": third},
    }
    assert list(safetensors.numpy.load_file(tmp_path / second)) == ["c"]
    for place in (path, index, tmp_path):
        assert_same_bits(abele.load_tensors(place), layers())
        assert abele.load_tensors(place).metadata == {"format": "pt"}

    abele.save_tensors(path, {"new": 1})
    assert list(abele.load_tensors(tmp_path)) == ["new"]


@pytest.mark.parametrize("max_shard_bytes", [None, 10])
def test_saving_to_an_index_replaces_its_shards(tmp_path, path, max_shard_bytes):
    abele.save_tensors(path, {"x": np.ones(9), "y": np.ones(9)}, max_shard_bytes=10)
    abele.save_tensors(f"{path}.index.json", layers(), max_shard_bytes=max_shard_bytes)
    assert_same_bits(abele.load_tensors(tmp_path), layers())
    assert not list(tmp_path.glob("*-of-00002*"))


def test_shards_stay_as_private_as_what_they_replace(tmp_path, path):
    path.touch(0o600)
    for max_shard_bytes in (10, 35, None):
        abele.save_tensors(path, layers(), max_shard_bytes=max_shard_bytes)
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("error", "text", "weight_map"),
    [
        (ValueError, "has no weight_map", []),
        (ValueError, "'z' in shard, which lacks it", {"z": "shard"}),
        (ValueError, "not the name of a file beside it", {"a": "../shard"}),
        (ValueError, "not the name of a file beside it", {"a": 1}),
        (RuntimeError, "absent: No such file", {"a": "absent"}),
    ],
)
def test_a_wrong_index_is_refused(tmp_path, error, text, weight_map):
    abele.save_tensors(tmp_path / "shard", layers())
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    with pytest.raises(error, match=text):
        abele.load_tensors(tmp_path)
