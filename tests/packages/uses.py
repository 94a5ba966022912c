"""What users do with an installed Abele. Each use copies its sources out of the checkout."""

import re
import shutil
import sys

import abele
from systems import CHECKOUT, run


def copy(system, folder):
    ignored = shutil.ignore_patterns("__pycache__", "build")
    copied = system.home / (CHECKOUT / folder).name
    return shutil.copytree(CHECKOUT / folder, copied, ignore=ignored, dirs_exist_ok=True)


def build_with_gcc(system, project, prefix=None):
    """Gives the folder that the programs land in."""
    search = [f"-DCMAKE_PREFIX_PATH={prefix}"] if prefix else []
    system.run("cmake", "-S", project, "-B", project / "build", "-DCMAKE_CXX_COMPILER=g++", *search)
    system.run("cmake", "--build", project / "build", "--parallel", 2)
    return project / "build"


def build_the_manuals_project(system, prefix=None):
    """Gives a program that differentiates, compiles and runs a graph, and checks the result."""
    project = system.home / "manual"
    project.mkdir()
    page = (CHECKOUT / "docs/installing.md").read_text()
    (project / "CMakeLists.txt").write_text(re.search(r"```cmake\n(.*?)```", page, re.DOTALL)[1])
    shutil.copy(CHECKOUT / "tests/frontend/public_headers.cpp", project / "main.cpp")
    return build_with_gcc(system, project, prefix) / "train"


def check_accuracy(output):
    assert float(re.search(r"test accuracy: ([\d.]+)%", output)[1]) >= 81


def export_mnist(system):
    """With the tests' own Python, as a deployed system has none. Gives the export and its data."""
    folder = system.home / "exported"
    run(sys.executable, CHECKOUT / "examples/mnist/export.py", folder)
    return folder / "mnist.abele", folder / "batches.safetensors"


def deploy(system, prefix=None):
    """Builds examples/deploy, trains with it, and gives the program."""
    program = build_with_gcc(system, copy(system, "examples/deploy"), prefix) / "deploy"
    check_accuracy(system.run(program, *export_mnist(system), "weights.safetensors"))
    assert set(abele.load_tensors(system.home / "weights.safetensors")) == {"W0", "b0", "W1", "b1"}
    return program


def use_abele_run(system):
    kept = copy(system, "tests/python/exports/kept") / "version_1_x86-64.abele"
    assert "convolution" in system.run("abele-run", "profile", kept, "--program", "look")


def use_abele_opt(system):
    shutil.copy(CHECKOUT / "tests/ir/round_trip.mlir", system.home)
    assert "@constants" in system.run("abele-opt", "--split-input-file", "round_trip.mlir")


def use_launcher(system, name):
    output = system.run(name, "--num-replicas", 3, "printenv", "POPDIST_NUM_TOTAL_REPLICAS")
    assert output == "3\n"


def use_abele_job(system):
    (system.home / "train.sh").write_text('echo "$@" >"$SM_MODEL_DIR/words"')
    system.run("abele-job", "local", "train.sh", "--set", "amp=true")
    assert (system.home / "job/model/words").read_text() == "--amp True\n"
