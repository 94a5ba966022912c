"""The arrays, dtypes and shapes of PyTorch and JAX serve wherever NumPy's do."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import abele
import popxl
from abele import ops

NAMES = ["bool", "int8", "uint8", "int16", "int32", "float16", "bfloat16", "float32"]
NAMES += ["float8_e4m3fn", "float8_e5m2"]
VALUES = [[0, 1, 1], [1, 0, 1]]


def from_torch(name):
    return torch.tensor(VALUES).to(getattr(torch, name)).T


def from_jax(name):
    return jnp.array(VALUES, name).T


@pytest.mark.parametrize("make", [from_torch, from_jax])
@pytest.mark.parametrize("name", NAMES)
def test_an_array_serves_as_a_variable_an_input_and_an_argument(name, make):
    data = make(name)
    dtype = abele.dtype.as_dtype(data)
    assert dtype.name == name
    ir = abele.Ir()
    with ir.main_graph:
        variable = abele.variable(data)
        source, sink = abele.h2d_stream(data.shape, dtype), abele.d2h_stream(data.shape, dtype)
        ops.host_store(sink, ops.host_load(source))
    session = abele.Session(ir)
    results = session.run({source: data})[sink], session.get_tensor_data(variable)
    for result in [*results, abele.jit(ops.identity)(data)]:
        assert result.dtype == dtype.as_numpy()
        assert result.astype(np.float32).T.tolist() == VALUES


def test_popxl_takes_tensors_that_require_gradients():
    data = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True)
    ir = popxl.Ir()
    with ir.main_graph:
        w = popxl.variable(data)
        source = popxl.h2d_stream(data.shape, popxl.dtype.as_dtype(torch.float32))
        w += popxl.ops.host_load(source) * data + popxl.constant(data)
    with popxl.Session(ir) as session:
        session.write_variable_data(w, data.float() * 10)
        session.run({source: data})
    assert session.get_tensor_data(w).tolist() == [12, 26]
    assert w.dtype.as_torch() is torch.float32
