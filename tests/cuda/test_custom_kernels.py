"""A user's kernel that launches work on the stream it is lent, and does not wait for it."""

import ctypes
from ctypes import byref, c_void_p

import numpy as np
import pytest

import abele
from abele import ops
from compiler.compiling import Compiled, whole_numbers
from numpy_kernels import Kernel, as_kernel, driver, new_name
from streaming import assert_same

# Reverses a vector of 32-bit elements, in one block with a thread for each.
REVERSE = b"""
.version 8.0
.target sm_80
.address_size 64
.visible .entry reverse(.param .u64 source, .param .u64 destination)
{
  .reg .b32 %r<5>;
  .reg .b64 %rd<7>;
  ld.param.u64 %rd0, [source];
  ld.param.u64 %rd1, [destination];
  mov.u32 %r0, %tid.x;
  mov.u32 %r1, %ntid.x;
  sub.s32 %r2, %r1, %r0;
  sub.s32 %r3, %r2, 1;
  mul.wide.u32 %rd2, %r0, 4;
  mul.wide.u32 %rd3, %r3, 4;
  add.s64 %rd4, %rd0, %rd2;
  add.s64 %rd5, %rd1, %rd3;
  ld.global.b32 %r4, [%rd4];
  st.global.b32 [%rd5], %r4;
  ret;
}
"""


@pytest.fixture(scope="module")
def reverse():
    name, module, function = new_name("reverse"), c_void_p(), c_void_p()

    def launch(call):
        # The GPU's context is current only now.
        if not module:
            driver("cuModuleLoadDataEx", byref(module), REVERSE, 0, None, None)
            driver("cuModuleGetFunction", byref(function), module, b"reverse")
        addresses = [c_void_p(call.inputs[0].data), c_void_p(call.outputs[0].data)]
        parameters = (c_void_p * 2)(*map(ctypes.addressof, addresses))
        grid = (1, 1, 1, call.inputs[0].count, 1, 1)
        driver("cuLaunchKernel", function, *grid, 0, c_void_p(call.stream), parameters, None)

    abele.register_kernel(name, "cuda", as_kernel(launch))
    return lambda x: ops.custom_call(name, [x], [x.spec])[0]


def test_its_work_is_ordered_with_transfers_and_with_replayed_graphs(reverse):
    def program(x):
        y = reverse(x)
        return y, reverse(ops.cumsum(y) + x)

    compiled = Compiled(program, whole_numbers(50), device="cuda")
    (stream,) = compiled.inputs
    for seed in range(4):
        x = compiled.inputs[stream] = whole_numbers(50, seed=seed)
        first, second = compiled.run()
        assert_same(first, x[::-1])
        assert_same(second, (np.cumsum(x[::-1]) + x)[::-1])


def test_in_a_long_loop(reverse):
    def program(x):
        return ops.repeat(abele.get_ir().create_graph(lambda y: reverse(y) + 1, x), 301, x)

    x = whole_numbers(33)
    assert_same(Compiled(program, x, device="cuda").run()[0], x[::-1] + 301)


def test_a_kernel_for_the_cpu_does_not_serve():
    name = new_name("for_cpus")
    abele.register_kernel(name, "cpu", Kernel(lambda _: 0))
    with pytest.raises(RuntimeError, match=f"no kernel '{name}' is registered for 'cuda'"):
        Compiled(lambda x: ops.custom_call(name, [x], [x.spec]), 1.0, device="cuda")
