"""The wheel of `./run wheel` on a new Debian, and the last commit as pip builds it here."""

import re
import sys

import pytest

import abele
import uses
from systems import BUILD, CHECKOUT, new_debian, run

MYPY = re.search(r"mypy==\S+", (CHECKOUT / "third_party/requirements.txt").read_text())[0]


def make_environment(system):
    environment = system.home / "environment"
    system.run("/usr/bin/python3", "-m", "venv", environment)
    system.use(environment)
    return environment


def debian_with_wheel(folder, *packages):
    system = new_debian(folder, "python3-venv", *packages)
    assert not [name for name in system.debian_packages() if re.search("llvm|mlir|dnnl", name)]
    make_environment(system)
    # The new system has no network.
    (wheel,) = BUILD.glob("packages/*.whl")
    run(sys.executable, "-m", "pip", "download", "--dest", system.home / "wheels", wheel, MYPY)
    system.run("pip", "install", "--no-index", "--find-links", "wheels", "abele", MYPY)
    return system


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return debian_with_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def wheel_with_tools(tmp_path_factory):
    """Apart, since these packages bring libraries that the wheel must not count on."""
    folder = tmp_path_factory.mktemp("wheel_with_tools")
    return debian_with_wheel(folder, "cmake", "g++", "make", "openmpi-bin")


@pytest.fixture(scope="module")
def git(this_system):
    system = this_system()
    run(make_environment(system) / "bin/pip", "install", f"git+{CHECKOUT.as_uri()}", MYPY)
    return system


@pytest.fixture(params=["wheel", "git"])
def system(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["wheel_with_tools", "git"])
def system_with_tools(request):
    return request.getfixturevalue(request.param)


def test_mnist_trains(system):
    uses.check_accuracy(system.run("python", uses.copy(system, "examples/mnist") / "mnist.py"))


def test_the_commands(system):
    uses.use_abele_opt(system)
    uses.use_abele_run(system)
    uses.use_abele_job(system)
    uses.use_launcher(system, "abele-launch")
    uses.use_launcher(system, "poprun")


def test_a_second_process_compiles_nothing(system):
    # The cache's key holds the library's build ID, which must survive stripping and patching.
    program = uses.copy(system, "tests/packages/programs") / "count_compiled.py"
    assert [int(system.run("python", program)) > 0 for _ in range(2)] == [True, False]


def test_a_type_checker_sees_every_package(system):
    types = {
        "abele.ops.gelu(abele.constant(1.0))": "abele._core.Tensor",
        "popxl.Ir().main_graph": "abele._core.Graph",
        "popdist.getNumInstances()": "int",
        "popart.versionString()": "str",
    }
    lines = ["import abele, popart, popdist, popxl", *(f"reveal_type({text})" for text in types)]
    output = system.run("mypy", "--strict", "-c", "\n".join(lines))
    assert re.findall(r'Revealed type is "(?:builtins\.)?(.*)"', output) == list(types.values())


def test_a_convolution_through_popxl(system):
    program = uses.copy(system, "tests/packages/programs") / "popxl_job.py"
    assert system.run("python", program) == f"{abele.__version__} [72.]\n"


def test_a_job_of_two_processes(system_with_tools):
    program = uses.copy(system_with_tools, "tests/packages/programs") / "popxl_job.py"
    output = system_with_tools.run("poprun", "--num-instances", 2, "python", program)
    assert output == f"{abele.__version__} [144.]\n"


def test_the_package_is_a_prefix_for_cmake(system_with_tools):
    system = system_with_tools
    prefix = system.run("python", "-c", "import abele; print(abele.__path__[0])").strip()
    system.run(uses.build_the_manuals_project(system, prefix))


def test_a_custom_op_builds_against_the_packages_header(system_with_tools):
    program = uses.copy(system_with_tools, "examples/guide") / "custom_op.py"
    assert "loss = 13.875" in system_with_tools.run("python", program)
