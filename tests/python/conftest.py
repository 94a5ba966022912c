"""Fixtures for all of the package's tests."""

from functools import partial

import pytest

import abele
from streaming import evaluate, evaluate_constants, evaluate_in_every_lane, evaluate_scalars


@pytest.fixture(params=["cpu", "reference"])
def device(request):
    return request.param


@pytest.fixture(params=["cpu", "reference", "constants"])
def compute(request):
    """Applies a function to arrays, which arrive through streams or as constants."""
    return evaluate_constants if request.param == "constants" else partial(evaluate, request.param)


@pytest.fixture(params=["cpu", "reference", "folded"])
def apply(request):
    """Applies an elementwise function to vectors of cases, fed at run time or folded."""
    if request.param == "folded":
        return evaluate_scalars
    return partial(evaluate_in_every_lane, request.param)


@pytest.fixture
def ir():
    """A new Ir, whose main graph is current for the whole test."""
    ir = abele.Ir()
    with ir.main_graph:
        yield ir
