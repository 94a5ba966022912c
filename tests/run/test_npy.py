"""abele-run reads the .npy files that NumPy writes, and NumPy reads those that it writes."""

import io
import re
from pathlib import Path

import numpy as np
import pytest

import abele
from exports.programs import echo, exported
from numpy_kernels import DTYPE_NAMES
from streaming import assert_same

ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
FLOAT8_NAMES = [name for name in DTYPE_NAMES if name.startswith("float8")]
# The file names the other two, which are therefore converted by value.
UNNAMED_FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


def with_shape(shape, data=b""):
    return with_header(f"{{'descr': '<f4', 'fortran_order': True, 'shape': {shape}}}", data)


def archive():
    file = io.BytesIO()
    np.savez(file, x=ARRAY)
    return file.getvalue()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return exported(echo({"x": (ARRAY.shape, abele.float32)}), tmp_path_factory.mktemp("echo"))


@pytest.mark.parametrize("shape", [(), (5,), (2, 3), (0, 3)])
def test_every_dtype_comes_back(abele_run, tmp_path, shape):
    dtypes = {name: getattr(abele, name) for name in DTYPE_NAMES}
    session = echo({name: (shape, dtype) for name, dtype in dtypes.items()})
    values = np.arange(1, 1 + np.prod(shape)).reshape(shape)
    for name, dtype in dtypes.items():
        np.save(name, values.astype(dtype.as_numpy()))
    inputs = [f"-i{name}={name}.npy" for name in dtypes]
    abele_run("run", exported(session, tmp_path), *inputs, "--output-dir", ".")
    for name, dtype in dtypes.items():
        result = np.load(f"{name}'.npy")
        if result.dtype.str[1] == "V" and not result.dtype.names:
            result = result.view(dtype.as_numpy())
        assert_same(result, values.astype(dtype.as_numpy()))


@pytest.mark.parametrize(
    "contents",
    [
        saved(ARRAY, (2, 0)),
        saved(ARRAY, (3, 0)),
        saved(np.asfortranarray(ARRAY)),
        saved(ARRAY.astype(">f4")),
        saved(np.asfortranarray(ARRAY, ">f8")),
        saved(ARRAY.astype(np.float16)),
        with_shape("(2L, 3L, 4L)", ARRAY.tobytes("F")),
        with_header('{"shape":(2,3,4,),\t"descr":"f4","fortran_order":False}\r\n', ARRAY.tobytes()),
    ],
    ids=["v2", "v3", "fortran", "big-endian", "both", "float16", "python-2", "by-hand"],
)
def test_each_way_to_write_it(abele_run, path, contents):
    Path("x.npy").write_bytes(contents)
    abele_run("run", path, "-i", "x=x.npy", "-o", "x'=y.npy")
    assert Path("y.npy").read_bytes() == saved(ARRAY)


DAMAGE = {
    "it is empty": b"",
    "it does not begin as one does": b"1.0, 2.0, 3.0\n",
    "it is an archive": archive(),
    "cut short inside its header": saved(ARRAY)[:40],
    r"95 bytes of data are too few for float32\[2,3,4\]": saved(ARRAY)[:-1],
    "97 bytes of data are too many": saved(ARRAY) + b"\n",
    "0 bytes of data are too few": with_shape((2**40,)),
    "version 4.0": saved(ARRAY).replace(b"NUMPY\1", b"NUMPY\4"),
    "Python objects": saved(np.array([{}])),
    "records": saved(np.zeros(2, "f4,i4")),
    "'<c8', which cannot stand for float32": saved(ARRAY.astype(np.complex64)),
    r"'\|V2', which cannot stand for float32": saved(np.zeros(2, "V2")),
    "more than 64 axes": with_shape((1,) * 65, bytes(4)),
    "too many elements": with_shape((2**40, 2**40)),
    "header cannot be parsed": with_shape((-1,)),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_what_cannot_be_read(abele_run, path, cause):
    Path("x.npy").write_bytes(DAMAGE[cause])
    error = abele_run("run", path, "-i", "x=x.npy", status=1)
    assert re.search(f"x.npy cannot be read as a .npy file: .*{cause}", error)


@pytest.mark.parametrize("array", [ARRAY[0], ARRAY.astype(np.int32)])
def test_an_array_that_does_not_fit_its_stream(abele_run, path, array):
    np.save("x.npy", array)
    assert "'x'" in abele_run("run", path, "-i", "x=x.npy", status=1)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [(given, wanted) for given in UNNAMED_FLOAT8 for wanted in FLOAT8_NAMES if given != wanted],
)
def test_one_float8_is_not_taken_for_another(abele_run, tmp_path, given, wanted):
    np.save("x.npy", np.ones(2, getattr(abele, given).as_numpy()))
    path = exported(echo({"x": ((2,), getattr(abele, wanted))}), tmp_path)
    assert wanted in abele_run("run", path, "-i", "x=x.npy", status=1)


@pytest.mark.parametrize("name", FLOAT8_NAMES)
def test_a_float8_output_serves_as_an_input(abele_run, tmp_path, name):
    np.save("x.npy", np.uint8([56, 60]).view(getattr(abele, name).as_numpy()))
    path = exported(echo({"x": ((2,), getattr(abele, name))}), tmp_path)
    abele_run("run", path, "-i", "x=x.npy", "-o", "x'=y.npy")
    abele_run("run", path, "-i", "x=y.npy", "-o", "x'=z.npy")
    assert np.load("z.npy").tobytes() == bytes([56, 60])


def test_any_byte_but_zero_is_true(abele_run, tmp_path):
    np.save("x.npy", np.uint8([0, 1, 2, 255]).view(bool))
    path = exported(echo({"x": ((4,), abele.bool)}), tmp_path)
    assert abele_run("run", path, "-i", "x=x.npy") == "x': [false true true true]\n"
