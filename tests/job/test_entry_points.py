"""Where the code comes from, and how each kind of program is started."""

import io
import json
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from platforms import REPORT


def archive(**entries):
    """Bytes make a file, and a path a link."""
    with tarfile.open("code.tar.gz", "w:gz") as file:
        for name, contents in entries.items():
            member = tarfile.TarInfo(name)
            if isinstance(contents, Path):
                member.type, member.linkname = tarfile.SYMTYPE, str(contents)
                file.addfile(member)
            else:
                member.size = len(contents)
                file.addfile(member, io.BytesIO(contents))
    return Path("code.tar.gz").resolve()


def submit(host, source, program="train.py"):
    return host.give(program, None, sagemaker_submit_directory=json.dumps(str(source)))


def test_a_folder_a_file_and_an_archive(host):
    Path("source/lib").mkdir(parents=True)
    Path("source/lib/report.py").write_text(REPORT)
    Path("source/train.py").write_text("import lib.report")
    packed = archive(**{"train.py": b"import lib.report", "lib/report.py": REPORT.encode()})
    for source, program in [
        ("source", "train.py"),
        ("source/lib/report.py", "report.py"),
        (f"file://{packed}", "train.py"),
    ]:
        submit(host, source, program).train()
        assert host.report()["env"]["SM_MODULE_DIR"] == source
        shutil.rmtree(host.base / "code")


def test_code_that_is_there_is_kept(host):
    host.give(sagemaker_submit_directory='"absent"').train()
    shutil.rmtree(host.base / "code")
    assert '"sagemaker_submit_directory" in hyperparameters.json is absent' in host.failure()


def test_s3_goes_through_the_aws_command(host, tmp_path):
    packed = archive(**{"train.py": REPORT.encode()})
    Path("aws").write_text(f'#!/bin/sh\ntest "$4" = "s3://b/a b;.tgz" && cp {packed} "$5"')
    Path("aws").chmod(0o700)
    submit(host, "s3://b/a b;.tgz").train(PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert host.report()["argv"] == []


@pytest.mark.parametrize("kind", ["parent", "absolute", "link", "through a link"])
def test_no_member_leaves_the_code_folder(host, tmp_path, kind):
    entries = {
        "parent": {"../../../../outside": b""},
        "absolute": {f"{tmp_path}/outside": b""},
        "link": {"up": Path("../..")},
        "through a link": {"up": tmp_path, "up/outside": b""},
    }
    failure = submit(host, archive(**{"train.py": b"", **entries[kind]})).failure()
    assert "leads out of the code folder" in failure or "cannot unpack" in failure
    assert not list(tmp_path.rglob("outside"))
    assert not (host.base / "code/train.py").exists()


@pytest.mark.parametrize("program", ["train.sh", "trainer"])
def test_a_command_is_made_executable(host, program):
    host.give(program, f"#!{sys.executable}{REPORT}", n="1").train()
    assert host.report()["argv"] == ["-n", "1"]


def test_the_variable_names_the_program_first(host):
    assert "the program 'other.py' is not in" in host.give().failure(SAGEMAKER_PROGRAM="other.py")


def test_an_images_own_driver(host):
    host.write("code/driver.py", f"def main():\n    exec({REPORT!r})")
    host.give(text=None, n="1").train(SAGEMAKER_TRAINING_MODULE="driver:main")
    assert host.report()["env"]["SM_FRAMEWORK_MODULE"] == "driver:main"


@pytest.fixture
def pip(tmp_path):
    """Has pip install into a folder of the test's, from local files alone."""
    site = tmp_path / "site"
    settings = {
        "PIP_TARGET": site,
        "PYTHONPATH": site,
        "PIP_NO_INDEX": 1,
        "PIP_NO_BUILD_ISOLATION": 0,
        "PIP_NO_CACHE_DIR": 1,
    }
    return {name: str(value) for name, value in settings.items()}


def test_requirements_are_installed(host, pip):
    host.give(text=f"import helper{REPORT}").write(
        "code/requirements.txt", "helper-1-py3-none-any.whl"
    )
    assert host.failure(**pip).startswith("InstallRequirementsError:\nExitCode 1")
    with zipfile.ZipFile(host.base / "code/helper-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("helper.py", "")
        wheel.writestr(
            "helper-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: helper\nVersion: 1"
        )
        wheel.writestr("helper-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("helper-1.dist-info/RECORD", "")
    host.train(**pip)


def test_a_package_is_installed_and_run_as_a_module(host, pip):
    host.give("packaged.py", None, n="1").write("code/setup.py", "raise SystemExit('broken')")
    assert host.failure(**pip).startswith("InstallModuleError:")
    host.write("code/src/packaged.py", REPORT)
    host.write(
        "code/setup.py",
        "from setuptools import setup\n"
        "setup(name='p', py_modules=['packaged'], package_dir={'': 'src'})",
    )
    host.train(**pip)
    assert host.report()["argv"] == ["-n", "1"]
