"""`register_kernel` and `load_kernels`."""

import ctypes
import gc
import subprocess

import pytest

import abele
from abele import ops
from numpy_kernels import Kernel, new_name

pytestmark = pytest.mark.cpu_only


def session_for(name, device="cpu"):
    ir = abele.Ir()
    with ir.main_graph:
        ops.custom_call(name, [], [], has_effects=True)
    return abele.Session(ir, device)


def assert_ends(session, words):
    """These kernels show which they are by how they fail."""
    with pytest.raises(RuntimeError, match=rf"failed.* {words} \("):
        session.run()


def assert_missing(name, device="cpu"):
    with pytest.raises(RuntimeError, match=f"no kernel '{name}' is registered for 'cpu'"):
        session_for(name, device)


def capsule_of(kernel):
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    return prototype(("PyCapsule_New", ctypes.pythonapi))(kernel, None, None)


FORMS = {
    "function": lambda kernel: kernel,
    "pointer": lambda kernel: ctypes.cast(kernel, ctypes.c_void_p),
    "address": lambda kernel: ctypes.cast(kernel, ctypes.c_void_p).value,
    "capsule": capsule_of,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_kernel_in_each_form_gets_its_user_data(form, device):
    name, kernel = new_name(form), Kernel(lambda call: call.contents.user_data)
    abele.register_kernel(name, "cpu", FORMS[form](kernel), user_data=42)
    assert_ends(session_for(name, device), "status 42")


def test_replacing_must_be_asked_for_and_spares_attached_programs(device):
    name, first = new_name("replaced"), Kernel(lambda _: 1)
    abele.register_kernel(name, "cpu", first)
    abele.register_kernel(name, "cpu", first)
    attached = session_for(name, device)
    with pytest.raises(ValueError, match=f"'{name}' is the name of another kernel for 'cpu'"):
        abele.register_kernel(name, "cpu", Kernel(lambda _: 2))
    abele.register_kernel(name, "cpu", Kernel(lambda _: 3), replace=True)
    del first
    gc.collect()
    assert_ends(attached, "status 1")
    assert_ends(session_for(name, device), "status 3")


def test_a_kernel_serves_only_its_device(device):
    name = new_name("for_gpus")
    abele.register_kernel(name, "cuda", Kernel(lambda _: 0))
    assert_missing(name, device)


@pytest.mark.parametrize(
    ("error", "words", "change"),
    [
        (ValueError, "has no name", {"name": ""}),
        (ValueError, "must be 'cpu' or 'cuda', got 'cuda:0'", {"device": "cuda:0"}),
        (ValueError, "is null", {"kernel": Kernel()}),
        (TypeError, "expected a ctypes function .* not function", {"kernel": lambda _: 0}),
        (TypeError, "expected an address", {"kernel": -1}),
        (TypeError, "not str", {"user_data": "text"}),
        (ValueError, "version 2 of the kernel ABI, .* up to 1", {"abi_version": 2}),
    ],
)
def test_a_bad_registration_is_refused(error, words, change):
    arguments = {"name": "refused", "device": "cpu", "kernel": Kernel(lambda _: 0)} | change
    with pytest.raises(error, match=rf"^register_kernel: .*{words}.*test_kernel_registry.py:"):
        abele.register_kernel(**arguments)
    assert_missing("refused")


@pytest.fixture
def build(tmp_path):
    """Makes a library of strict C99, which has the kernel `greet`, and then `text`."""

    def library(stem, text):
        source = f"""
            #include <abele/kernel.h>
            int greet(const AbeleCall* call) {{ return abele_fail(call, "from %s", "{stem}"); }}
            {text}
        """
        path = tmp_path / f"{stem}.so"
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fvisibility=hidden"]
        command = ["cc", *flags, "-shared", "-fPIC", "-I", abele.get_include(), "-o", path]
        subprocess.run([*command, "-xc", "-"], input=source, text=True, check=True)
        return path

    return library


def exporting(*names):
    return "ABELE_EXPORT_KERNELS(" + ", ".join(f'{{"{n}", "cpu", greet}}' for n in names) + ")"


def test_a_library_registers_all_its_kernels_and_may_be_loaded_again(build, monkeypatch):
    names = [new_name("listed"), new_name("listed")]
    library = build("two", exporting(*names))
    monkeypatch.chdir(library.parent)
    abele.load_kernels("two.so")
    abele.load_kernels(library)
    for name in names:
        assert_ends(session_for(name), "from two")


def test_a_library_with_a_name_that_is_taken_registers_nothing(build):
    taken, free = new_name("taken"), new_name("free")
    abele.load_kernels(build("first", exporting(taken)))
    with pytest.raises(ValueError, match=rf"second.so': '{taken}' is the name of another kernel"):
        abele.load_kernels(build("second", exporting(free, taken)))
    assert_missing(free)
    assert_ends(session_for(taken), "from first")


def test_what_is_no_library_of_kernels_is_refused(build, tmp_path):
    with pytest.raises(RuntimeError, match=r"load_kernels: .*absent.so.*No such file"):
        abele.load_kernels(tmp_path / "absent.so")
    with pytest.raises(ValueError, match=r"bare.so' lists no kernels; use ABELE_EXPORT_KERNELS"):
        abele.load_kernels(build("bare", ""))
    newer = "#undef ABELE_KERNEL_ABI_VERSION\n#define ABELE_KERNEL_ABI_VERSION 2\n"
    with pytest.raises(ValueError, match=r"newer.so' was built for version 2 of the kernel ABI"):
        abele.load_kernels(build("newer", newer + exporting("from_the_future")))
    assert_missing("from_the_future")
