"""Chooses how far the tests of packages are kept from the checkout."""

import pytest

from systems import System, without_checkout


def pytest_addoption(parser):
    parser.addoption("--hide-checkout", action="store_true", help="needs bubblewrap and namespaces")


@pytest.fixture(scope="session")
def this_system(request, tmp_path_factory):
    """Makes a new home on this system."""
    enter = without_checkout if request.config.getoption("hide_checkout", False) else System
    return lambda: enter(tmp_path_factory.mktemp("home"))
