"""Fixtures for all of the package's tests."""

import pytest

import abele


@pytest.fixture(params=["cpu", "reference"])
def device(request):
    return request.param


@pytest.fixture
def ir():
    """A new Ir, whose main graph is current for the whole test."""
    ir = abele.Ir()
    with ir.main_graph:
        yield ir
