"""What `cmake --install` leaves works from any folder, and its runtime works alone."""

import re

import pytest

import uses
from systems import BUILD, CHECKOUT, run


def install(system, *flags):
    run("cmake", "--install", BUILD, "--strip", "--prefix", system.home / "first", *flags)
    # No path may be remembered, and this one is awkward.
    prefix = (system.home / "first").rename(system.home / "moved prefix")
    system.use(prefix)
    return system, prefix


@pytest.fixture(scope="module")
def whole(this_system):
    return install(this_system())


@pytest.fixture(scope="module")
def runtime(this_system):
    return install(this_system(), "--component", "runtime")


def binaries(prefix):
    found = [*prefix.glob("bin/*"), *prefix.glob("lib*/*.so")]
    assert found
    return found


def libraries_of(system, binary):
    """The files that the loader takes for it, directly or not."""
    listing = system.run("ldd", binary)
    assert "not found" not in listing
    return re.findall(r"=> (.*) \(0x", listing)


def build(system, prefix, name, *lines):
    project = system.home / name
    project.mkdir()
    start = ["cmake_minimum_required(VERSION 3.25)", "project(user C)"]
    (project / "CMakeLists.txt").write_text("\n".join([*start, *lines]))
    return uses.build_with_gcc(system, project, prefix)


def test_a_gcc_project_compiles_and_runs_a_graph(whole):
    system, prefix = whole
    program = uses.build_the_manuals_project(system, prefix)
    system.run(program)
    # LLVM's folder can hold a second OpenMP runtime, even under libgomp's name.
    (openmp,) = (path for path in libraries_of(system, program) if re.search("libg?omp", path))
    assert "llvm" not in openmp


def test_the_commands(whole):
    system, _ = whole
    uses.use_abele_opt(system)
    uses.use_launcher(system, "abele-launch")
    uses.use_launcher(system, "poprun")


def test_nothing_leads_back_to_the_checkout(whole):
    system, prefix = whole
    texts = {path: path.read_text() for path in prefix.rglob("*.cmake")}
    texts |= {path: system.run("readelf", "--dynamic", path) for path in binaries(prefix)}
    assert not [path for path, text in texts.items() if f"{CHECKOUT}/" in text]
    assert not [path for path, text in texts.items() if str(BUILD) in text]
    assert not [path for path in prefix.rglob("*") if not path.resolve().is_relative_to(prefix)]


def test_the_runtime_library_is_under_3_mb(runtime):
    _, prefix = runtime
    (library,) = prefix.glob("lib*/libabele_runtime.so")
    assert library.stat().st_size < 3_000_000


def test_the_runtime_needs_no_compiler_and_no_mpi(runtime):
    system, prefix = runtime
    assert not list(prefix.rglob("libabele.so"))
    for binary in binaries(prefix):
        outside = [path for path in libraries_of(system, binary) if str(prefix) not in path]
        assert not [path for path in outside if re.search("(?i)llvm|mlir|mpi|abele", path)], binary


def test_the_runtime_alone_trains_an_export(runtime):
    system, prefix = runtime
    libraries = libraries_of(system, uses.deploy(system, prefix))
    assert not [path for path in libraries if re.search(r"LLVM|MLIR|libpython|libabele\.so", path)]
    uses.use_abele_run(system)
    uses.use_abele_job(system)


def test_the_runtimes_headers_need_no_others(runtime):
    system, prefix = runtime
    includes = [f"-include{header}" for header in prefix.glob("include/abele/*.h")]
    assert includes
    flags = ["-std=c++20", "-fsyntax-only", f"-I{prefix}/include"]
    system.run("g++", *flags, *includes, "-xc++", "/dev/null")


def test_a_library_of_kernels_needs_only_the_headers(runtime):
    system, _ = runtime
    uses.copy(system, "examples/guide")
    folder = build(
        *runtime,
        "kernels",
        "find_package(abele REQUIRED COMPONENTS runtime)",
        "add_library(kernels MODULE ../guide/decayed_sum.c)",
        "target_link_libraries(kernels PRIVATE abele::headers)",
    )
    assert "libabele" not in system.run("readelf", "--dynamic", folder / "libkernels.so")


def test_find_package_names_a_missing_component(runtime):
    with pytest.raises(AssertionError, match="component 'compiler' is not installed"):
        build(*runtime, "lacks", "find_package(abele REQUIRED COMPONENTS compiler)")


def test_find_package_refuses_another_version(runtime):
    with pytest.raises(AssertionError, match=r'requested\s+version\s+"0.0"'):
        build(*runtime, "old", "find_package(abele 0.0 REQUIRED)")
