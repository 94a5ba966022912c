"""Makes kernels for `custom_call` of NumPy functions, for the CPU and for a GPU.

The structures restate version 1 of abele/kernel.h, so a change to its layout fails the tests.
"""

import ctypes
import itertools
from ctypes import POINTER, c_char_p, c_double, c_int64, c_size_t, c_void_p
from functools import cache

import numpy as np

import abele
from abele import ops
from streaming import as_tuple

DTYPE_NAMES = [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "bfloat16", "float32", "float64", "float8_143", "float8_152", "float8_e4m3fn", "float8_e5m2",
]  # fmt: skip


class Buffer(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int64),
        ("rank", c_int64),
        ("shape", POINTER(c_int64)),
        ("count", c_int64),
    )

    def empty_array(self):
        dtype = getattr(abele, DTYPE_NAMES[self.dtype - 1]).as_numpy()
        array = np.empty(self.shape[: self.rank], dtype)
        assert array.size == self.count
        assert (self.data or 0) % array.itemsize == 0
        return array

    def overlaps(self, other):
        sizes = [each.empty_array().nbytes for each in (self, other)]
        return all(sizes) and -sizes[0] < self.data - other.data < sizes[1]


class Attribute(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("count", c_int64),
        ("integers", POINTER(c_int64)),
        ("reals", POINTER(c_double)),
        ("text", c_void_p),
    )

    def value(self):
        if self.text:
            assert not self.integers
            assert not self.reals
            return ctypes.string_at(self.text, self.count)
        reals = self.reals[: self.count]
        if not self.integers:
            return reals
        assert reals == [float(each) for each in self.integers[: self.count]]
        return self.integers[: self.count]


class Call(ctypes.Structure):
    _fields_ = (
        ("abi_version", c_int64),
        ("inputs", POINTER(Buffer)),
        ("input_count", c_int64),
        ("outputs", POINTER(Buffer)),
        ("output_count", c_int64),
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_int64),
        ("stream", c_void_p),
        ("user_data", c_void_p),
        ("message", c_void_p),
        ("message_capacity", c_int64),
    )


Kernel = ctypes.CFUNCTYPE(ctypes.c_int, POINTER(Call))


def as_kernel(function):
    """`function` takes a Call. What it raises becomes the kernel's message."""

    def kernel(pointer):
        call = pointer.contents
        try:
            function(call)
        except Exception as error:  # noqa: BLE001
            message = f"{type(error).__name__}: {error}".encode()[: call.message_capacity]
            ctypes.memmove(call.message, message, len(message))
            return 1
        return 0

    return Kernel(kernel)


@cache
def _library():
    return ctypes.CDLL("libcuda.so.1")


def driver(function, *arguments):
    status = getattr(_library(), function)(*arguments)
    assert status == 0, f"{function} gave {status}"


def copy(call, destination, source, size):
    """Between the host and the device's memory."""
    if size == 0:
        return
    if call.stream is None:
        ctypes.memmove(destination, source, size)
        return
    stream = c_void_p(call.stream)
    driver("cuMemcpyAsync", c_void_p(destination), c_void_p(source), c_size_t(size), stream)
    driver("cuStreamSynchronize", stream)


def apply(function, call):
    inputs, outputs = call.inputs[: call.input_count], call.outputs[: call.output_count]
    for i, output in enumerate(outputs):
        assert not any(map(output.overlaps, inputs + outputs[:i]))
    arrays = [buffer.empty_array() for buffer in inputs]
    for array, buffer in zip(arrays, inputs, strict=True):
        copy(call, array.ctypes.data, buffer.data, array.nbytes)
    attributes = call.attributes[: call.attribute_count]
    results = function(*arrays, **{each.name.decode(): each.value() for each in attributes})
    for result, buffer in zip(() if results is None else as_tuple(results), outputs, strict=True):
        array = buffer.empty_array()
        array[...] = result
        copy(call, buffer.data, array.ctypes.data, array.nbytes)


_numbers = itertools.count()


def new_name(stem):
    """Kernels stay registered until the process ends."""
    return f"{stem}_{next(_numbers)}"


class NumpyOp:
    """Registers a function of arrays and named attributes, and counts its calls."""

    def __init__(self, function):
        self.name, self.calls = new_name("kernel"), 0

        def counted(call):
            self.calls += 1
            apply(function, call)

        for device in ("cpu", "cuda"):
            abele.register_kernel(self.name, device, as_kernel(counted))

    def __call__(self, x, *others, has_effects=False, **attributes):
        """For a function whose one result is like `x`."""
        return ops.custom_call(self.name, [x, *others], [x.spec], attributes, has_effects)[0]
