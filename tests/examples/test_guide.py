"""Each of the guide's programs checks its own result, in both languages."""

import runpy
import subprocess
from pathlib import Path

import pytest

import abele

GUIDE = Path(__file__).parents[2] / "examples" / "guide"
NAMES = sorted(path.stem for path in GUIDE.glob("*.cpp") if path.stem != "check")


@pytest.mark.parametrize("name", NAMES)
def test_cpp(name):
    program = Path(abele.__file__).parents[2] / "bin" / name
    done = subprocess.run([program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


@pytest.mark.parametrize("name", NAMES)
def test_python(name, monkeypatch):
    monkeypatch.syspath_prepend(GUIDE)
    runpy.run_path(str(GUIDE / f"{name}.py"), run_name="__main__")


def test_the_manual_quotes_each_program_as_it_is():
    quoting = runpy.run_path(str(GUIDE.parents[1] / "docs" / "quote_examples.py"))
    page = quoting["PAGE"].read_text()
    assert page == quoting["page"](), "run docs/quote_examples.py"
    assert [name for name in NAMES if f"### {name}\n" not in page] == []
