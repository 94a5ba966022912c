"""The manual's Python examples run, and their assertions hold."""

import re
import runpy
import subprocess
from pathlib import Path

import pytest

import abele

ROOT = Path(__file__).parents[2]


def examples_in(page, language):
    text = (ROOT / page).read_text()
    examples = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert examples
    return "\n".join(examples)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/guide.md",
        "docs/autodiff.md",
        "docs/ops.md",
        "docs/replicas.md",
        "docs/popxl.md",
        "docs/profiling.md",
        "docs/architecture.md",
        "docs/numerics.md",
        "docs/files.md",
        "docs/exporting.md",
        "docs/debugging.md",
        "docs/layers.md",
        "docs/training.md",
        "docs/lora.md",
        "docs/gpu.md",
    ],
)
@pytest.mark.cpu_only
def test_examples_run(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text(examples_in(page, "python"))
    runpy.run_path(str(script))


@pytest.mark.cpu_only
def test_the_custom_op_builds_and_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("power.c").write_text(examples_in("docs/custom-ops.md", "c"))
    flags = ["-shared", "-fPIC", "-I", abele.get_include()]
    subprocess.run(["cc", *flags, "power.c", "-o", "power.so"], check=True)
    test_examples_run("docs/custom-ops.md", tmp_path)
