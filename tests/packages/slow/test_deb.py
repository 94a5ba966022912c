"""The packages of `./run deb` bring all that they need to a new Debian, and no more."""

import re
import shutil

import pytest

import uses
from systems import BUILD, new_debian

GCC = ["cmake", "g++", "make"]


def deb(name):
    (path,) = BUILD.glob(f"packages/{name}_*.deb")
    return path


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    """With no C++ compiler, whose packages could hide a forgotten dependency."""
    return new_debian(tmp_path_factory.mktemp("runtime"), deb("abele-runtime"))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    ours = map(deb, ["abele", "abele-mpi", "abele-runtime"])
    return new_debian(tmp_path_factory.mktemp("whole"), *ours, *GCC, "libcli11-dev", "zlib1g-dev")


@pytest.fixture(scope="module")
def examples(whole):
    uses.copy(whole, "examples/guide")
    uses.copy(whole, "examples/mnist")
    return uses.build_with_gcc(whole, uses.copy(whole, "tests/packages/slow/examples_project"))


def test_the_runtime_brings_no_compiler_python_or_mpi(runtime):
    packages = runtime.debian_packages()
    assert "abele-runtime" in packages
    assert not [name for name in packages if re.search("llvm|mlir|python|openmpi|-dev$", name)]


def test_the_runtimes_libraries_are_all_there(runtime):
    files = runtime.run("dpkg", "--listfiles", "abele-runtime").split()
    binaries = [file for file in files if re.search(r"/bin/.|\.so$", file)]
    assert "not found" not in runtime.run("ldd", *binaries)
    uses.use_abele_run(runtime)
    uses.use_abele_job(runtime)
    uses.use_launcher(runtime, "poprun")


def test_the_compiler_brings_no_headers_of_its_dependencies(whole):
    development = [name for name in whole.debian_packages() if name.endswith("-dev")]
    assert not [name for name in development if re.search("llvm|mlir|lld|absl|protobuf", name)]


def test_mnist_trains(whole, examples):
    uses.check_accuracy(whole.run(examples / "mnist"))


def test_a_program_built_elsewhere_trains_an_export(whole, runtime):
    program = shutil.copy(uses.deploy(whole), runtime.home)
    uses.check_accuracy(runtime.run(program, *uses.export_mnist(runtime), "weights.safetensors"))


def test_a_job_of_two_processes(whole, examples):
    output = whole.run("abele-launch", "--num-instances", 2, examples / "job")
    assert output.count("x = 1 2 3 4 5 6 7 8") == 2


def test_abele_opt(whole):
    uses.use_abele_opt(whole)
