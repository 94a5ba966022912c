"""The commands of abele-run."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import abele
from abele import ops
from exports.programs import counter, echo, exported
from streaming import assert_same, f32

GUIDE = Path(__file__).parents[2] / "examples/guide"


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "x.npy", f32(1, 1, 1))
    return exported(counter(target="x86-64"), tmp_path)


def test_inspect(abele_run, path):
    assert abele_run("inspect", path) == (
        f"""\
format    version 1, from Abele {abele.__version__}
target    x86-64
replicas  1
kernels   {counter().stats()["kernels"]}

program main (writes variables)
  input   float32[3]  x
  output  float32[]   sum

program look
  input   int32[3]    places
  output  float32[3]  seen

variables (16 bytes)
  device  float32[3]  total
  device  int32[]     runs
"""
    )
    assert abele_run("inspect", path, "--explain").endswith(abele.load(path).explain())


@pytest.mark.parametrize(("device", "target"), [("cpu", "armv8-a"), ("cuda", "sm_90")])
def test_inspect_needs_no_device(abele_run, tmp_path, device, target):
    path = exported(counter(device=device, target=target, attach=False), tmp_path)
    assert f"target    {target}\n" in abele_run("inspect", path)


def test_names_cannot_steer_the_terminal(abele_run, tmp_path):
    path = exported(echo({"é\x1b[2J": ((), abele.int32)}), tmp_path)
    assert "é\\x1b[2J\n" in abele_run("inspect", path)
    assert "--input é\\x1b[2J=FILE" in abele_run("run", path, status=1)


def test_run_prints_what_has_no_file(abele_run, path):
    assert abele_run("run", path, "--input", "x=x.npy") == "sum: [9]\n"
    assert abele_run("run", path, "-i", "x=x.npy", "-o", "sum=sum.npy", "--runs", "010") == ""
    assert_same(np.load("sum.npy"), np.array(36, np.float32))


def test_run_saves_and_restores(abele_run, path):
    abele_run("run", path, "-i", "x=x.npy", "--save", "after", "--save-variables", "weights")
    np.save("places.npy", [0, 1, 2])
    look = ["--program", "look", "-i", "places=places.npy"]
    assert abele_run("run", path, *look) == "seen: [1 3 7]\n"
    assert abele_run("run", "after", *look) == "seen: [2 4 8]\n"
    assert abele_run("run", path, *look, "--variables", "weights") == "seen: [2 4 8]\n"


@pytest.mark.parametrize("export", ["cut", "cut.index.json"])
@pytest.mark.parametrize("target", ["./cut", "cut.index.json"])
def test_only_save_writes_over_shards(abele_run, path, export, target):
    abele.load(path).save("cut", max_shard_bytes=8)
    run = ["run", export, "-i", "x=x.npy"]
    assert "over the export" in abele_run(*run, "--save-variables", target, status=1)
    abele_run(*run, "--save", target)
    assert abele.load("cut").get_tensor_data("runs") == 1


def test_awkward_names(abele_run, tmp_path):
    names = ["a", "a=b", "../up", "..%2Fup", "[x,y]", "-n", "é $HOME"]
    path = exported(echo(dict.fromkeys(names, ((), abele.int32))), tmp_path)
    for i in range(len(names)):
        np.save(f"[{i}]=, .npy", i)
    inputs = [f"--input={name}=[{i}]=, .npy" for i, name in enumerate(names)]
    abele_run("run", path, *inputs, "--output-dir", "new/folder")
    stems = ["a", "a=b", "..%2Fup", "..%252Fup", "[x,y]", "-n", "é $HOME"]
    written = {file.name: np.load(file) for file in Path("new/folder").iterdir()}
    assert written == {f"{stem}'.npy": i for i, stem in enumerate(stems)}


def test_time(abele_run, path):
    lines = dict(line.split()[:2] for line in abele_run("time", path, "--runs", 7).splitlines())
    assert list(lines) == ["load", "fastest", "median", "slowest", "runs"]
    assert 0 < float(lines["fastest"]) <= float(lines["median"]) <= float(lines["slowest"])
    assert lines["runs"] == "7"


def test_profile(abele_run, path):
    table = abele_run("profile", path, "--program", "look", "--runs", 7, "--trace", "trace.json")
    assert "programs.py" in table
    assert re.search(r"\b7 runs\b", table)
    assert json.loads(Path("trace.json").read_text())["traceEvents"]


def test_custom_kernels(abele_run, tmp_path):
    build = ["cc", "-shared", "-fPIC", "-I", abele.get_include(), "-o", "kernels.so"]
    subprocess.run([*build, GUIDE / "decayed_sum.c"], check=True)
    ir = abele.Ir()
    with ir.main_graph:
        x = abele.variable(f32(8, 0, 1))
        (y,) = ops.custom_call("decayed_sum", [x], [x.spec], {"decay": 0.5, "reverse": 0})
        ops.host_store(abele.d2h_stream((3,), abele.float32, "y"), y)
    path = exported(abele.Session(ir, attach=False), tmp_path)
    assert "'decayed_sum'" in abele_run("run", path, status=1)
    assert abele_run("run", path, "--kernels", "kernels.so") == "y: [8 4 3]\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], r"needs --input x=FILE, with float32\[3\]"),
        (["-i", "y=x.npy"], "'y=x.npy' is not NAME=FILE for an input .* has 'x'"),
        (["-i", "x="], "is not NAME=FILE"),
        (["-i", "x=absent.npy"], "absent.npy: No such file"),
        (["-i", "x=x.npy", "-i", "x=x.npy"], "names 'x' twice"),
        (["-i", "x=x.npy", "-o", "x=y.npy"], "for an output .* has 'sum'"),
        (["-i", "x=x.npy", "-o", "sum=absent/y.npy"], "cannot write absent/y.npy: No such file"),
        (["-i", "x=x.npy", "-o", "sum=y", "--save", "./y"], "two results would be written to"),
        (["-i", "x=x.npy", "-o", "sum=y", "--save", "."], "it is not a file"),
        (["-i", "x=x.npy", "-o", "sum=program.abele"], "over the export"),
        (["-i", "x=x.npy", "--save-variables", "program.abele"], "over the export"),
        (["-i", "x=x.npy", "--output-dir", "x.npy"], "cannot make the folder 'x.npy'"),
        (["--program", "train"], "no program is called 'train'.*'main', 'look'"),
        (["--device", "cuda"], "its device must be 'cpu'"),
        (["--variables", "x.npy"], "x.npy cannot be read as safetensors"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(abele_run, path, tmp_path, flags, message):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    error = abele_run("run", path, *flags, status=1)
    assert re.fullmatch(f"abele-run: .*{message}.*\n", error)
    assert ".cpp" not in error
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["program.abele"],
        ["run"],
        ["run", "a", "b"],
        ["time", "a", "--runs", "0"],
        ["time", "a", "--runs", "1e3"],
        ["inspect", "a", "--runs", "1"],
    ],
)
def test_misuse(abele_run, words):
    assert abele_run(*words, status=2).endswith("See abele-run --help.\n")


def test_a_full_standard_output_is_a_failure(abele_run, path):
    into_full = ["sh", "-c", '"$@" > /dev/full', "sh"]
    assert "cannot write" in abele_run("inspect", path, under=into_full, status=1)
