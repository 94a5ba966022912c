"""Damaged, newer and foreign files are refused with the cause, and old ones go on running."""

import platform
import resource
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors

import abele
from exports.programs import counter, exported
from streaming import assert_same, f32

KEPT = Path(__file__).with_name("kept")
ONES = {"x": f32(1, 1, 1)}


@pytest.fixture
def path(tmp_path):
    return exported(counter(), tmp_path)


def rewrite(path, change):
    file = abele.load_tensors(path)
    tensors, metadata = dict(file), dict(file.metadata)
    change(tensors, metadata)
    abele.save_tensors(path, tensors, metadata=metadata)


def test_the_file_is_as_the_manual_says(path):
    with safetensors.safe_open(path, "numpy") as file:
        assert set(file.keys()) == {"total", "runs", "__abele__/program", "__abele__/constant/0"}
        program = file.get_tensor("__abele__/program").tobytes()
        assert file.metadata() == {
            "abele.format_version": "1",
            "abele.release": abele.__version__,
            "abele.checksum": f"{zlib.crc32(abele.__version__.encode() + program):08x}",
        }


def test_every_cut_is_refused(path):
    contents = memoryview(path.read_bytes())
    for length in range(len(contents)):
        with pytest.raises(ValueError, match="cannot be read as an export: it is cut short"):
            abele.load(contents[:length])


def test_every_changed_byte_is_refused(path):
    contents = bytearray(path.read_bytes())
    for place in range(len(contents)):
        bit = 1 << place % 8
        contents[place] ^= bit
        with pytest.raises(ValueError, match="cannot be read as an export"):
            abele.load(contents)
        contents[place] ^= bit


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, _: t.update(total=f32(1, 2, 4)), "tensor 'total' does not match its checksum"),
        (lambda t, _: t.update(total=t["total"].view(np.int32)), r"'total' is int32\[3\], and not"),
        (lambda t, _: t.pop("runs"), "it lacks tensor 'runs'"),
        (lambda t, _: t.update(more=f32(1)), "its program knows no tensor 'more'"),
        (lambda t, _: t.pop("__abele__/program"), "it lacks tensor '__abele__/program'"),
        (lambda _, m: m.pop("abele.checksum"), "its metadata lacks 'abele.checksum'"),
        (lambda _, m: m.update({"abele.release": "9"}), "its program does not match its checksum"),
    ],
)
def test_the_cause_and_the_file_are_named(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=f"program.abele cannot .* it is damaged: .*{message}"):
        abele.load(path)


def test_a_newer_version_is_refused_by_name(path):
    def from_the_future(tensors, metadata):
        del tensors["__abele__/program"], metadata["abele.checksum"]
        metadata.update({"abele.format_version": "2", "abele.release": "3.1.0"})

    rewrite(path, from_the_future)
    with pytest.raises(ValueError, match=r"version 2, from Abele 3\.1\.0, but .* up to 1"):
        abele.load(path)


def test_other_files(tmp_path):
    abele.save_tensors(tmp_path / "weights", {"w": f32(1)})
    with pytest.raises(ValueError, match="holds tensors and no program"):
        abele.load(tmp_path / "weights")
    with pytest.raises(RuntimeError, match=r"absent.*No such file"):
        abele.load(tmp_path / "absent")
    with pytest.raises(TypeError, match="a path or bytes"):
        abele.load(3)


def test_shards_of_two_exports_do_not_mix(tmp_path):
    def shard_with_total(folder):
        shards = folder.glob("*-of-*")
        return next(shard for shard in shards if "total" in abele.load_tensors(shard))

    path = exported(counter(), tmp_path, max_shard_bytes=16)
    other = abele.load(path)
    other.run(ONES)
    (tmp_path / "other").mkdir()
    exported(other, tmp_path / "other", max_shard_bytes=16)
    shard_with_total(tmp_path / "other").replace(shard_with_total(tmp_path))
    with pytest.raises(ValueError, match="does not match its checksum"):
        abele.load(path)


@pytest.mark.parametrize("max_shard_bytes", [None, 16])
@pytest.mark.parametrize("fate", [signal.SIG_IGN, signal.SIG_DFL], ids=["error", "killed"])
def test_a_save_that_fails_leaves_the_older_export(tmp_path, max_shard_bytes, fate):
    path = exported(counter(), tmp_path, max_shard_bytes=max_shard_bytes)
    script = f"""
import abele, resource, signal, sys
loaded = abele.load(sys.argv[1])
loaded.write_variable_data("total", [0.0, 0.0, 0.0])
signal.signal(signal.SIGXFSZ, signal.{fate.name})
resource.setrlimit({resource.RLIMIT_CORE}, (0, 0))
resource.setrlimit({resource.RLIMIT_FSIZE}, (2000, 2000))
loaded.save(sys.argv[1], max_shard_bytes={max_shard_bytes})
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=False)
    if fate == signal.SIG_DFL:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert b"File too large" in done.stderr
        assert not list(tmp_path.glob(".*"))
    assert abele.load(path).run(ONES)["sum"] == 9


@pytest.mark.cpu_only
def test_another_architecture_is_refused(tmp_path):
    other = "armv8-a" if platform.machine() == "x86_64" else "x86-64"
    path = exported(counter(target=other, attach=False), tmp_path)
    assert abele.load(path, attach=False).target == other
    with pytest.raises(RuntimeError, match=f"compiled for {other}.*but this CPU is"):
        abele.load(path)


def test_version_1_still_runs(request):
    """See kept/README.md for the program."""
    on_gpu = request.config.getoption("device") != "cpu"
    loaded = abele.load(KEPT / f"version_1_{'sm_80' if on_gpu else 'x86-64'}.abele")
    w = np.arange(16.0).reshape(4, 4) / 16
    memory = np.arange(8.0).reshape(2, 4)
    x = np.linspace(-1, 1, 16).reshape(2, 2, 4)
    for _ in range(2):
        y = x
        for _ in range(3):
            y = np.tanh(y @ w)
        memory = memory + y.sum(0)
        w = w * 0.5
        np.testing.assert_allclose(loaded.run({"x": x})["y"], y, atol=1e-6)
    np.testing.assert_allclose(loaded.get_tensor_data("memory"), memory, atol=1e-6)

    images = np.arange(2 * 16, dtype=np.float32).reshape(2, 1, 1, 4, 4)
    outputs = loaded.run({"image": images, "place": np.array([3, 299], np.int32)}, program="look")
    assert_same(outputs["entry"], f32(9, 299**2))
    np.testing.assert_allclose(outputs["filtered"].ravel(), (images * w).sum((1, 2, 3, 4)), 1e-6)
